"""Errors that a user can cause and put right. Their messages name the cause."""


class SyngroundError(ValueError):
    """Base class: an argument or a file cannot be used."""


class PhotoError(SyngroundError):
    """A photo is missing, damaged, not an image or too large."""


class QueryError(SyngroundError):
    """A query is empty, too long or not text."""


class ModelError(SyngroundError):
    """Weights cannot be found or run, or a model setting is wrong."""


class DataError(SyngroundError):
    """A data set, or a file of predictions, wordings or provenance, cannot be used."""


class NoLabelsError(DataError):
    """A folder holds no label files."""


class LexiconError(SyngroundError):
    """A lexicon or a list of names cannot be read, or a language model fails while making one."""


class TrainingError(SyngroundError):
    """A training run cannot start or go on."""


class MissingExtraError(SyngroundError, ImportError):
    """An optional library is not installed, or cannot be imported."""
