"""The CTC loss, under the names that it had before it left ``contrib``."""

from gluonish.ndarray._recurrent import CTCLoss, ctc_loss

__all__ = ["CTCLoss", "ctc_loss"]
