"""One model of each family: its options, and its inputs' shapes for predicting and for training."""

BARE = {"pretrained_base": False}


def pictures(size, count=1):
    return (count, 3, size, size)


def plain(shape, **options):
    return options, [[shape]]


def backed(shape, **options):
    return plain(shape, **BARE, **options)


def detector(size, *labels):
    return BARE, [[pictures(size)], [pictures(size), *labels]]


def clip(frames, size):
    return (1, 3, frames, size, size)


BOXES = [(1, 5, 4), (1, 5, 1)]
YOLO_TARGETS = [(1, 5, 4), *((1, 252, n) for n in (1, 2, 2, 2, 20))]

FAMILIES = {
    "ssd_300_vgg16_atrous_voc": detector(300),
    "ssd_512_resnet18_v1_voc": detector(512),
    "ssd_300_mobilenet1.0_lite_coco": detector(300),
    "ssd_300_resnet34_v1b_voc": detector(300),
    "yolo3_darknet53_voc": detector(64, *YOLO_TARGETS),
    "faster_rcnn_resnet50_v1b_voc": detector(256, *BOXES),
    "faster_rcnn_fpn_resnet50_v1b_coco": detector(256, *BOXES),
    "mask_rcnn_resnet18_v1b_coco": detector(256, *BOXES),
    "mask_rcnn_fpn_syncbn_mobilenet1_0_coco": detector(256, *BOXES),
    "doublehead_rcnn_resnet50_v1b_voc": detector(256, *BOXES),
    "center_net_resnet18_v1b_dcnv2_voc": detector(128),
    "center_net_dla34_voc": detector(128),
    "center_net_mobilenetv3_small_duc_voc": detector(128),
    "simple_pose_resnet18_v1b": backed(pictures(64)),
    "mobile_pose_mobilenetv2_1.0": backed(pictures(64)),
    "alpha_pose_resnet101_v1b_coco": backed(pictures(64), num_gpus=1),
    "psp_resnet50_ade": backed(pictures(96), crop_size=96),
    "deeplab_resnet50_ade": backed(pictures(96), crop_size=96),
    "deeplab_v3b_plus_wideresnet_citys": backed(pictures(96), crop_size=96),
    "icnet_resnet50_citys": backed(pictures(480)),
    "fastscnn_citys": backed(pictures(256), crop_size=256),
    "danet_resnet50_citys": backed(pictures(96), crop_size=96),
    "hrnet_w18_small_v1_c": plain(pictures(224)),
    "hrnet_w18_small_v1_s": plain(pictures(128)),
    "monodepth2_resnet18_kitti_stereo_640x192": backed(pictures(64)),
    "monodepth2_resnet18_posenet_kitti_mono_640x192": backed((1, 6, 64, 64)),
    "siamrpn_alexnet_v2_otb15": ({}, [[pictures(127), pictures(287)]]),
    "resnest14": plain(pictures(224)),
    "resnet18_v1b_0.89": plain(pictures(224)),
    "se_resnet18_v2": plain(pictures(224)),
    "se_resnext50_32x4d": plain(pictures(224)),
    "senet_154": plain(pictures(224)),
    "vgg11_bn": plain(pictures(32)),
    "alexnet": plain(pictures(224)),
    "densenet121": plain(pictures(224)),
    "shufflenet_v1": plain(pictures(224)),
    "shufflenet_v2": plain(pictures(224)),
    "squeezenet1.1": plain(pictures(224)),
    "googlenet": plain(pictures(224)),
    "inceptionv3": plain(pictures(299)),
    "xception": plain(pictures(299)),
    "nasnet_4_1056": plain(pictures(224)),
    "cifar_residualattentionnet56": plain(pictures(32)),
    "cifar_wideresnet16_10": plain(pictures(32)),
    "cifar_resnext29_32x4d": plain(pictures(32)),
    "c3d_kinetics400": plain(clip(16, 112)),
    "p3d_resnet50_kinetics400": plain(clip(16, 112)),
    "r2plus1d_resnet18_kinetics400": plain(clip(16, 112)),
    "i3d_nl5_resnet50_v1_kinetics400": backed(clip(32, 224)),
    "i3d_inceptionv1_kinetics400": backed(clip(32, 224)),
    "slowfast_4x16_resnet50_kinetics400": backed(clip(36, 224)),
}
