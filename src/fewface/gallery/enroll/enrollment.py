"""Adding people to a gallery."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from fewface.config.params import ParamsFile
from fewface.config.selected import find_selected_params
from fewface.config.starter import face_model_advice, load_params_or_starter
from fewface.datasets.listing.names import loose_name_key, strict_name_key
from fewface.datasets.listing.records import Listing
from fewface.errors import InputError, suggest
from fewface.evaluation.similarity.label_errors import find_label_errors
from fewface.evaluation.similarity.reference_matcher import reference_matcher_for
from fewface.gallery.compatibility import checked_for_compatibility, feature_fingerprint, reduced_to
from fewface.gallery.contents import GalleryContents
from fewface.gallery.enroll.alignment import PhotoSettings, is_portrait, with_aligned_samples
from fewface.gallery.enroll.face_selection import reference_recognizer_among
from fewface.gallery.enroll.method_selection import Candidate, list_recognizers, select_best
from fewface.gallery.enroll.options import EnrollOptions
from fewface.gallery.enroll.photos import EnrollmentPhotos, list_photos
from fewface.gallery.enroll.validation import ValidationSet
from fewface.gallery.images import ByPerson, GivenPhotos
from fewface.gallery.messages import setting_line
from fewface.recognition.recognizer import Recognizer, Samples, UnsuitableMethod
from fewface.text import join_truncated

_CROPS = ("auto", "detect", "none")
# The share of new people who may lack a usable photo without stopping the rest. Among hundreds, some do.
_MAX_MISSING_SHARE = 0.02


def enroll(
    old: GalleryContents | None,
    source: str | os.PathLike[str] | ByPerson | None,
    options: EnrollOptions,
    calibrate: bool,
) -> tuple[GalleryContents, list[str]]:
    """Return the gallery with any new photos, and what was done. Only `calibrate` ensures a threshold."""
    _check_arguments(source, options)
    file = load_params_or_starter(options.params)
    run = find_selected_params(file) if options.params else None
    if run and options.method in (None, *run.params.methods):
        file = run
    path = None if source is None or isinstance(source, Mapping) else os.fspath(source)
    settings = PhotoSettings.of(
        path,
        file if options.params else None,
        pattern=options.pattern,
        crop=options.crop,
        detector=options.detector,
    )
    if old:
        old = checked_for_compatibility(old.edited(preprocessor=settings.reconciled_with(old.preprocessor)))
    keeps_method = old is not None and not (options.method or options.params)
    given: GivenPhotos | Listing | None = GivenPhotos.of(source) if isinstance(source, Mapping) else None
    if path is not None:
        given = list_photos(path, settings.dataset.pattern, allow_one_person=old is not None)

    def candidates_for(methods: list[Recognizer]) -> tuple[list[Candidate], EnrollmentPhotos | None]:
        gallery, photos = old, None
        if given and gallery:
            gallery, photos = _preprocessed_for(gallery, given, methods)
        elif given:
            listing = given.listing if isinstance(given, GivenPhotos) else given
            photos = EnrollmentPhotos(given, settings.new_preprocessor(listing, file, methods), methods)
        names = _names_of(gallery, photos, reference_recognizer_among(methods)) if photos else []
        return [_candidate(gallery, photos, names, method, options.rate) for method in methods], photos

    groups = [[old.recognizer]] if old and keeps_method else _methods_to_try(old, file, options.method)
    for methods in groups:
        candidates, photos = candidates_for(methods)
        if keeps_method:
            chosen = candidates[0].calibrated() if calibrate else candidates[0]
            reason = "as before"
            break
        try:
            chosen, reason = select_best(candidates)
            break
        except UnsuitableMethod:
            if methods is groups[-1]:
                raise
    if file.params.selected_from and len(candidates) == 1:
        reason = f"as selected in {os.path.relpath(file.path)}"
    matcher = reference_recognizer_among(methods)
    with_matcher = next(c for c, method in zip(candidates, methods, strict=True) if matcher in method.parts)
    gallery = chosen.gallery
    lines = photos.notes if photos else []
    lines += chosen.notes
    lines += _label_errors(with_matcher, matcher.sample_type)
    lines.append(_alignment_line(gallery, photos if old is None else None))
    lines.append(f"Method: {gallery.recognizer.name}, {reason}.")
    lines.append(setting_line(gallery.recognizer))
    if chosen.validation:
        lines.append(str(chosen.validation))
    if not old:
        lines += face_model_advice(file)
    return gallery, lines


def _check_arguments(source: object, options: EnrollOptions) -> None:
    if options.rate is not None and not 0 < options.rate < 1:
        raise InputError(
            f"A false-positive rate lies between 0 and 1, such as 0.05 for 5%, and {options.rate} does not."
        )
    if options.crop not in (None, *_CROPS):
        raise InputError(f"There is no crop {options.crop!r}. {suggest(options.crop, _CROPS)}")
    if not isinstance(source, str | os.PathLike | Mapping | None):
        raise InputError("Give a folder, a manifest, or a dictionary from each name to that person's photos.")


def _methods_to_try(
    old: GalleryContents | None, file: ParamsFile, method: str | None
) -> list[list[Recognizer]]:
    """Return the file's settings that can use the gallery's samples, in groups that are tried in turn.

    A finished run has ranked its methods, so each is a group. Otherwise all are compared with each other.
    """
    methods = list_recognizers(file, method)
    if old:
        stored = {old.recognizer.sample_type, *(part.sample_type for part in old.recognizer.parts)}
        if not any(recognizer.sample_type in stored for recognizer in methods):
            raise InputError(
                f"The gallery keeps only what {old.recognizer.name} needs, which {methods[0].name} cannot "
                "use. Enroll everyone into a new gallery."
            )
        methods = [recognizer for recognizer in methods if recognizer.sample_type in stored]
    if not file.params.selected_from:
        return [methods]
    return [list(settings) for _, settings in groupby(methods, key=lambda recognizer: recognizer.name)]


def _preprocessed_for(
    gallery: GalleryContents, source: Listing | GivenPhotos, methods: list[Recognizer]
) -> tuple[GalleryContents, EnrollmentPhotos]:
    """Preprocess more photos. A gallery that began with tight crops aligns its faces once portraits come."""
    preprocessor = gallery.preprocessor
    if not (preprocessor.crop == "none" and preprocessor.crop_inferred):
        photos = EnrollmentPhotos(source, preprocessor, methods)
        return gallery.edited(preprocessor=photos.preprocessor), photos
    photos = EnrollmentPhotos(source, replace(preprocessor, crop="auto"), methods)
    portraits = [row for row in photos.to_enroll if is_portrait(photos.crops.fills[row])]
    if portraits and (aligned := with_aligned_samples(gallery)):
        photos.use_crop("detect")
        return aligned, photos
    photos.use_crop("none")
    reason = (
        "this gallery holds prepared face crops that cannot be aligned, and this photo shows more than a "
        "face. Crop it as the others are, or add --crop none to use it as it is"
    )
    photos.left_out |= dict.fromkeys(portraits, reason)
    return gallery, photos


def _alignment_line(gallery: GalleryContents, first_photos: EnrollmentPhotos | None) -> str:
    """Return how the gallery aligns faces, with the reason if `first_photos` have just decided it."""
    preprocessor = gallery.preprocessor
    if not (first_photos and preprocessor.crop_inferred):
        return f"In this gallery {preprocessor}."
    detector = f" The detector is {preprocessor.detector}." if preprocessor.crop == "detect" else ""
    return first_photos.crops.why + detector


def _names_of(old: GalleryContents | None, photos: EnrollmentPhotos, matcher: Recognizer) -> list[str]:
    """Return each photo's person, spelled as in the gallery, and select that person's face in the photo."""
    enrolled: dict[str, list[Samples]] = defaultdict(list)
    if old:
        for name, sample in zip(old.names, checked_for_compatibility(old, matcher).samples, strict=True):
            enrolled[name].append(sample)
    spelling = {strict_name_key(name): name for name in enrolled}
    names = [spelling.setdefault(strict_name_key(record.person), record.person) for record in photos.records]
    photos.select_faces(matcher, names, enrolled)
    return names


def _label_errors(candidate: Candidate, sample_type: str) -> list[str]:
    """Return a sentence for each way in which the new photos contradict their labels."""
    if not candidate.added:
        return []
    gallery = reduced_to(candidate.gallery, sample_type)
    n_old = len(gallery.names) - len(candidate.added)
    errors = find_label_errors(
        reference_matcher_for(gallery.recognizer), gallery.samples, gallery.labels, n_old
    )
    return [
        f"{note} Nothing was changed."
        for note in errors.notes([*[""] * n_old, *candidate.added], gallery.people)
    ]


def _candidate(
    old: GalleryContents | None,
    photos: EnrollmentPhotos | None,
    names: list[str],
    method: Recognizer,
    rate: float | None,
) -> Candidate:
    """Return the gallery that `method` would give, with any new photos and at any new rate."""
    if old:
        old = checked_for_compatibility(old, method)
        method = old.recognizer
    if photos:
        candidate = _with_photos(old, photos, names, method)
    else:
        assert old
        candidate = Candidate(old)
    return candidate._replace(gallery=candidate.gallery.edited(rate=rate or candidate.gallery.rate))


def _with_photos(
    old: GalleryContents | None, photos: EnrollmentPhotos, names: list[str], method: Recognizer
) -> Candidate:
    """Return the gallery with the new photos added. Raise `InputError` if too many people have none left."""
    all_names, samples = (list(old.names), list(old.samples)) if old else ([], [])
    owners = {sample.tobytes(): name for sample, name in zip(samples, all_names, strict=True)}
    added = []
    rows, test_rows, notes = photos.sort_rows(method.views[0])
    for row, sample in zip(rows, photos.samples(method, rows), strict=True):
        if (owner := owners.get(sample.tobytes())) is None:
            all_names.append(names[row])
            samples.append(sample)
            added.append(photos.records[row].name)
        elif owner != names[row]:
            notes.append(
                f"Left out {photos.records[row].name}: this picture is enrolled already, as {owner}."
            )
    present = set(all_names)
    new = dict.fromkeys(names[row] for row in photos.to_enroll)
    absent = [name for name in new if name not in present]
    explained = {names[row] for row in photos.left_out}
    if len(set(absent) - explained) > _MAX_MISSING_SHARE * len(new) or len(absent) == len(new):
        problem = f"Nothing was enrolled, since no photo is left of: {'; '.join(absent)}."
        raise InputError("\n".join([*notes, problem]))
    if absent:
        notes.append(f"Not enrolled, since no photo is left of them: {'; '.join(absent)}.")
    if old:
        gallery = old.edited(names=all_names, samples=np.stack(samples))
        before = {loose_name_key(name): name for name in old.people if name not in new}
        alike = [
            f"{name!r} = {before[loose_name_key(name)]!r}" for name in new if loose_name_key(name) in before
        ]
        if alike:
            notes.append(
                f"Some names look like enrolled ones, but count as other people: {join_truncated(alike)}."
            )
    else:
        gallery = GalleryContents(
            method, photos.preprocessor, all_names, np.stack(samples), fingerprint=feature_fingerprint(method)
        )
    return Candidate(gallery, _validation_set(gallery, photos, test_rows, names), tuple(notes), tuple(added))


def _validation_set(
    gallery: GalleryContents, photos: EnrollmentPhotos, rows: list[int], names: list[str]
) -> ValidationSet:
    """Return the test photos in `rows`, divided into enrolled people's probes and strangers."""
    recognizer, people = gallery.recognizer, set(gallery.people)
    has_face = photos.faces(recognizer.views[0]).found
    plain_names = set(map(loose_name_key, people))
    known = [row for row in rows if names[row] in people and not photos.records[row].stranger]
    strangers = [row for row in rows if has_face[row] and loose_name_key(names[row]) not in plain_names]
    detected = [row for row in known if has_face[row]]
    return ValidationSet(
        photos.samples(recognizer, detected),
        [names[row] for row in detected],
        photos.samples(recognizer, strangers),
        has_face[known or photos.to_enroll].mean(),
    )
