# Written by scripts/symbol_stubs.py. Each function takes the arguments of its twin on arrays.

from collections.abc import Callable
from typing import Any

adjust_lighting: Callable[..., Any]
crop: Callable[..., Any]
flip_left_right: Callable[..., Any]
flip_top_bottom: Callable[..., Any]
normalize: Callable[..., Any]
random_brightness: Callable[..., Any]
random_color_jitter: Callable[..., Any]
random_contrast: Callable[..., Any]
random_crop: Callable[..., Any]
random_flip_left_right: Callable[..., Any]
random_flip_top_bottom: Callable[..., Any]
random_hue: Callable[..., Any]
random_lighting: Callable[..., Any]
random_resized_crop: Callable[..., Any]
random_saturation: Callable[..., Any]
resize: Callable[..., Any]
to_tensor: Callable[..., Any]
