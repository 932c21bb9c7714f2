"""The sentences that the commands print about a gallery."""

from pathlib import Path
from typing import Any

from fewface.gallery.contents import GalleryContents
from fewface.recognition.estimators.recipe import Recipe
from fewface.recognition.recognizer import Recognizer
from fewface.text import format_count

THRESHOLD_SOURCE = "its own people and a cohort of ORL's people as impostors"


def size_line(gallery: GalleryContents, path: Path) -> str:
    """Return the sentence that says how many people and photos a gallery holds."""
    people = format_count(len(gallery.people), "person", "people")
    return f"{path} holds {people} in {format_count(len(gallery.names), 'photo', 'photos')}."


def threshold_line(gallery: GalleryContents) -> str:
    """Return the sentence that says what the threshold ensures, or why the gallery has none."""
    assert gallery.calibration
    rate = f"{100 * gallery.rate:.3g}%"
    if gallery.threshold is None:
        return (
            f"This gallery can identify nobody at a false-positive rate of {rate}: "
            f"{gallery.calibration.problem}. `identify --closed-set` still gives the nearest person."
        )
    return f"Its threshold is set to accept at most {rate} of strangers."


def setting_line(recognizer: Recognizer) -> str:
    """Return the hyperparameters and the input settings that a gallery uses."""

    def format_settings(settings: dict[str, Any]) -> str:
        return ", ".join(f"{key}={value}" for key, value in settings.items() if value not in (None, {}))

    def hyperparameters(recipe: Recipe) -> str:
        described = [format_settings(recipe.params), *map(hyperparameters, recipe.joins)]
        return "; ".join(filter(None, described))

    members = getattr(recognizer.input, "inputs", [recognizer.input])
    inputs = " and ".join(f"({format_settings(member.settings())})" for member in members)
    setting = hyperparameters(recognizer.recipe) or "the default hyperparameters"
    return f"Setting: {setting}, on the input {inputs}."
