"""What goes wrong with a user's input. Each message is one line: the source, the cause, the cure."""


class SamevoiceError(ValueError):
    """Something that the user gave cannot be used."""


class NoSpeechError(SamevoiceError):
    """A recording holds no speech."""


class SamevoiceWarning(UserWarning):
    """The job went on, but the user should know how."""
