"""OLD NAME, until report has switched."""

from dcm.api.text.privacy_notes import withheld_note

__all__ = ["withheld_note"]
