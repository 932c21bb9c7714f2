"""What the commands say of a gallery."""

from fewface.datasets.wording import counted
from fewface.gallery.enrolled import Enrolled
from fewface.gallery.trial import Trial


def holds(gallery: Enrolled, path: str) -> str:
    people = counted(len(gallery.people), "person", "people")
    return f"{path} holds {people} in {counted(len(gallery.labels), 'photo', 'photos')}."


def threshold_line(gallery: Enrolled) -> str:
    assert gallery.calibration
    rate, why = f"{100 * gallery.rate:.3g}%", gallery.calibration.why
    if gallery.threshold is None:
        return (
            f"This gallery can name nobody at a false-positive rate of {rate}: {why}. "
            "`identify --closed-set` gives the nearest person all the same."
        )
    return f"Its threshold is set to name at most {rate} of strangers, from {why}."


def trial_line(trial: Trial) -> str:
    photos = "photos that were held out in turn" if trial.held_out else "probes"
    return (
        f"Of its own people's other photos, expect {trial.right:.0%} to be named rightly and "
        f"{trial.turned_away:.0%} to be turned away (from {trial.n:,} {photos})."
    )
