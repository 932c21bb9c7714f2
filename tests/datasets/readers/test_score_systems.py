"""bob's and PyEER's score files, packed or not, and the questions that ambiguous ones raise."""

import bz2
import gzip
import io
import lzma
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyeer import cmc_stats, eer_stats

from fewface.datasets.readers.compression import read_unpacked
from fewface.errors import InputError
from fewface.evaluation.verification.score_files import ScoreFileOptions, load_score_sweeps

RNG = np.random.default_rng(0)
TRIALS = [(a, b, n, round(RNG.normal(2 * (a == b)), 5)) for a in range(8) for b in range(8) for n in range(2)]
GENUINE = [a == b for a, b, _, _ in TRIALS]
SCORES = [score for *_, score in TRIALS]


def lines(layout, header=""):
    return header + "".join(
        layout.format(a=a, b=b, n=n, s=s, y=1 if a == b else -1) + "\n" for a, b, n, s in TRIALS
    )


FOUR_COLUMNS = lines("s{a} s{b} {n}.jpg {s}")
CMC = lines("q{b}-{n} t{a} {s}")
TRUE_PAIRS = "".join(f"q{b}-{n} t{b}\n" for b in range(8) for n in range(2))


def tar(*contents, mode="w:gz"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in [("._hidden", b"x"), *((f"file{n}", each) for n, each in enumerate(contents))]:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


@pytest.fixture
def load(tmp_path_factory, monkeypatch):
    """Return a function that writes files from a dict, and loads them with some options."""
    monkeypatch.chdir(tmp_path_factory.mktemp("files"))

    def sweeps_and_notes(files, **options):
        for name, content in files.items():
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_score_sweeps(list(map(Path, files)), ScoreFileOptions(**options))

    return sweeps_and_notes


def trials_of(sweep):
    return sweep.pairs.genuine.tolist(), sweep.results[0]["score"].tolist()


@pytest.mark.parametrize(
    ("text", "people_known"),
    [
        (FOUR_COLUMNS, True),
        (lines("s{a}\tm{a}  s{b} p{n} {s} ", "# A comment\n"), True),
        (lines("s{a},s{b},p{n},{s}"), True),
        (lines("s{a},s{b},{s}", "bio_ref_reference_id,probe_reference_id,score\n"), True),
        (lines("{y} {s}"), False),
        (lines("{y:.18e} {s:.18e}"), False),
    ],
    ids=range(6),
)
def test_bobs_formats_give_the_same_trials(load, text, people_known):
    sweeps, notes = load({"face-match.txt": text})
    assert trials_of(sweeps["face-match"]) == (GENUINE, SCORES)
    assert (sweeps["face-match"].pairs.people_known, notes) == (people_known, [])


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        (".txt.gz", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        (".tar.gz", tar),
        (".tar", lambda content: tar(content, mode="w")),
        (".txt", gzip.compress),
    ],
)
def test_a_packed_file_is_read_as_its_content(load, suffix, pack):
    sweeps, _ = load({f"dev{suffix}": pack(FOUR_COLUMNS.encode())})
    assert trials_of(sweeps["dev"]) == (GENUINE, SCORES)


@settings(max_examples=60, derandomize=True)
@given(pack=st.sampled_from([gzip.compress, bz2.compress, lzma.compress, tar]), share=st.floats(0.1, 0.999))
def test_a_packed_file_that_is_cut_short_is_never_read_in_part(tmp_path_factory, pack, share):
    packed, path = pack(FOUR_COLUMNS.encode()), tmp_path_factory.getbasetemp() / "cut"
    path.write_bytes(packed[: int(share * len(packed))])
    with pytest.raises(InputError, match="cut short"):
        read_unpacked(path, 10**6)


def test_unpacking_has_a_limit(load):
    with pytest.raises(InputError, match="100 times its own size"):
        load({"big.gz": gzip.compress(b"0" * 10**6) * 2000})


@pytest.mark.parametrize(
    "text",
    [
        lines("s{a},s{b},None,{s}", "bio_ref_subject_id,probe_subject_id,probe_attack_type,score\n")
        + "s1,s1,print,9\ns1,,print,-9\ns2,s2,mask,nan\n",
        FOUR_COLUMNS + "s1 attack p 9\ns1 attack/print q -9\ns2 attack/mask r nan\n",
    ],
    ids=["csv", "columns"],
)
def test_spoofs_are_neither_genuine_nor_impostor(load, text):
    sweeps, (note,) = load({"dev": text})
    assert trials_of(sweeps["dev"]) == (GENUINE, SCORES)
    assert "3 spoofs" in note.summary
    assert "accepts 1 of them" in note.summary


def test_a_histogram_is_asked_about_and_then_read_as_pyeer_reads_it(load):
    whole = np.rint(40 + 10 * np.array(SCORES)).astype(int)
    genuine, impostor = whole[GENUINE], whole[np.logical_not(GENUINE)]
    counts = np.bincount(impostor)
    files = {"a_true.txt": "\n".join(map(str, genuine)), "a_false.txt": "\n".join(map(str, counts))}
    with pytest.raises(InputError, match="--format lists or --format histogram"):
        load(files)
    sweep = load(files, list_format="histogram")[0]["a"]
    assert trials_of(sweep)[1] == [*genuine, *sorted(impostor)]
    _, fmr, fnmr = eer_stats.calculate_roc_hist(list(genuine), list(counts))
    assert sweep.cross_validated_metrics.eer.value == pytest.approx(
        eer_stats.get_eer_values(fmr, fnmr)[3], abs=0.02
    )
    assert trials_of(load(files, list_format="lists")[0]["a"])[1] == [*genuine, *counts]
    files["a_false.txt"] = "\n".join(map(str, np.tile(impostor, 30)))  # Too long for a histogram.
    assert len(trials_of(load(files)[0]["a"])[1]) == len(genuine) + 30 * len(impostor)


@pytest.mark.parametrize(
    ("name", "options"), [("a_tp.txt", {}), ("key.txt", {"true_pairs": [Path("key.txt")]})]
)
def test_cmc_files_give_pyeers_rank_1(load, name, options):
    sweeps, notes = load({"a.txt": CMC, name: TRUE_PAIRS, "b.txt": CMC}, **options)
    assert (list(sweeps), notes) == (["a", "b"], [])
    assert trials_of(sweeps["b"]) == (GENUINE, SCORES)
    expected = cmc_stats.get_cmc_curve(cmc_stats.load_scores_from_file("a.txt", name), 1)[0]
    assert 0 < sweeps["a"].rank_1.value == expected < 1


def test_true_pairs_decide_even_where_they_are_incomplete_or_define_no_people(load):
    sweeps, (note,) = load({"a.txt": CMC, "tp.txt": TRUE_PAIRS.replace("q7-1 t7", "q0-0 t1")})
    expected = [(a == b and (b, n) != (7, 1)) or (a, b, n) == (1, 0, 0) for a, b, n, _ in TRIALS]
    assert (trials_of(sweeps["a"])[0], sweeps["a"].pairs.people_known) == (expected, False)
    assert "1 query has no true pair" in note.summary


def test_a_few_distances_are_never_taken_for_similarities(load):
    text = "label,score\n1,0.2\n1,0.5\n0,0.4\n0,0.9\n"
    with pytest.raises(InputError, match="--distances or --similarities"):
        load({"a.csv": text})
    assert trials_of(load({"a.csv": text}, distances=True)[0]["a"])[1][0] == -0.2
    assert trials_of(load({"a.csv": text.replace("score", "similarity")})[0]["a"])[1][0] == 0.2


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (
            {"a-genuine.txt": FOUR_COLUMNS, "a-impostor.txt": FOUR_COLUMNS},
            {},
            "--format lists or --format bob",
        ),
        ({"a.txt": "one other score ms\n" + FOUR_COLUMNS}, {}, "--format bob"),
        ({"a.txt": FOUR_COLUMNS + "s1 0.5"}, {}, "Row 129 has a different number"),
        ({"a.txt": CMC}, {}, "--true-pairs FILE"),
        ({"a.txt": CMC}, {"list_format": "bob"}, "none of bob's formats"),
        ({"a.txt": CMC, "tp.txt": "x y"}, {}, "none of the true pairs"),
        ({"a.tgz": tar(b"1", b"2")}, {}, "exactly one file"),
        ({"a-gen": "1", "a-imp": "0.5"}, {"list_format": "histogram"}, "is no histogram"),
        ({"a-gen": "1", "a-imp": "1e12"}, {"list_format": "histogram"}, "limit of 5,000,000"),
    ],
)
def test_an_ambiguous_or_unusable_file_names_the_way_out(load, files, options, message):
    with pytest.raises(InputError, match=message):
        load(files, **options)
