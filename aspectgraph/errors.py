"""The errors that aspectgraph raises for a user to act on. Each names the cause and the remedy."""

__all__ = ["AspectGraphError", "InputError", "ModelError", "ResourceError", "WorkerError"]


class AspectGraphError(Exception):
    """The base of all our errors. The command line prints these without a traceback."""


class InputError(AspectGraphError, ValueError):
    """A text, span, parse, file or setting can't be used as it is."""


class ModelError(AspectGraphError):
    """A model folder is missing, damaged, or newer than this release."""


class ResourceError(AspectGraphError):
    """A parser, a set of vectors, an encoder or a dataset could not be had."""


class WorkerError(AspectGraphError):
    """A worker process died."""
