"""What can go wrong with data or with a saved model."""


class ChurnModelError(ValueError):
    """Base of this package's errors. The message names the cause and the remedy."""


class DataError(ChurnModelError):
    """The rows cannot be trained on or scored as they are."""


class BundleError(ChurnModelError):
    """A saved model is missing, damaged or from a newer release."""
