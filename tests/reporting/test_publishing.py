"""Plots and tables as they go into a paper."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure as Canvas
from scipy.spatial.distance import pdist

from fewface.reporting.document import Table
from fewface.reporting.plots import accuracy_plots, lines, search_curves
from fewface.reporting.plots.style import PDF_WIDTH, method_style
from fewface.reporting.section_registry import find_section_writers
from fewface.reporting.tables.latex import to_latex
from fewface.reporting.writer import write_report

from support import sh

needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs texlive-latex-base, texlive-latex-recommended and poppler-utils",
)
ODD = [r"\input{x} 5% & $1 #_^~", "[a]", "*b", "Zoë Čapek ą ð ß", "λ ρ₀ Ω", "李 Жук 😀", "a\n\nb", "x" * 90]


def test_every_plot_has_a_vector_file_a_column_wide(each):
    for png in each.files.glob("plots/*"):
        pdf = (each.files / f"figures/{png.stem}.pdf").read_bytes()
        assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(72 * PDF_WIDTH)
        assert b"/FontFile2" in pdf
        assert not re.search(rb"/Type3|/CreationDate", pdf)
        assert each.rows(f"figures/{png.stem}.csv")


def test_a_plot_is_the_same_each_time_and_its_points_are_the_results(made):
    plain = made("plain")
    (again,) = accuracy_plots.cmc(plain.study, plain.study.cases)
    assert again.pdf() == (plain.files / "figures/mine-p-cmc.pdf").read_bytes()
    plotted = [
        row["rank-k accuracy (%)"] for row in plain.rows("figures/mine-p-cmc.csv") if row["series"] == "CNR-λ"
    ]
    assert np.array(plotted, float) == pytest.approx(100 * plain.study.methods["cnr"].cmc(20), abs=1e-3)


def test_each_sweep_has_a_plot_whose_best_cell_is_the_best_on_the_test_set(made, tmp_path):
    study = made("plain").study
    written = write_report(study, tmp_path, find_section_writers())
    assert written.heat_maps == {
        ("mine", "p", 1, "cnr"): "plots/mine-p-heatmap-cnr.png",
        ("mine", "p", 1, "partly"): "plots/mine-p-heatmap-partly.png",
        ("mine", "p", 1, "d-ml-ann"): "plots/mine-p-accuracy-against-distances.png",
    }
    assert all((tmp_path / name).is_file() for name in written.heat_maps.values())
    cnr = study.methods["cnr"]
    (best,) = (row for row in made("plain").rows("figures/mine-p-heatmap-cnr.csv") if row["best"] == "True")
    assert float(best["accuracy (%)"]) == pytest.approx(
        100 * cnr.correct[cnr.best_test_point].mean(), abs=1e-3
    )
    assert float(best["ridge"]) == cnr.swept[cnr.best_test_point]["ridge"]


def test_no_two_methods_or_search_settings_share_a_colour(made):
    study = made("plain").study
    case = study.cases[0]
    many = replace(study, cases=[replace(case, sweeps={f"m{n}": case.sweeps["nn"] for n in range(40)})])
    colours = np.array([to_rgb(method_style(many, name)["color"]) for name in many.methods])
    assert pdist(colours).min() > 0.1
    curves = search_curves.list_search_curves(case)
    used = [search_curves._curve_style(study, curve, curves)["color"] for curve in curves]
    used += [method_style(study, name)["color"] for name in study.methods if name != "d-ml-ann"]
    assert len(set(used)) == len(used) == 5


def test_a_line_under_another_is_widened_and_the_top_of_an_axis_is_spread():
    ax = Canvas().subplots()
    under, over, apart = (ax.plot([1, 2, 3], y)[0] for y in ([0, 93, 98], [0, 93, 98], [0, 10, 20]))
    lines.set_axis_scale(ax, "y", lines.Axis("", "stretched"))
    lines._widen_hidden_lines(ax, [under, over, apart])
    assert under.get_linewidth() > over.get_linewidth() + 1 == apart.get_linewidth() + 1
    low, high = (ax.transScale + ax.transLimits).transform([(1, 93), (1, 98)])[:, 1]
    assert high - low > 0.2


@needs_tex
@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn"])
def test_tables_compile_fit_the_page_and_keep_their_text(made, tmp_path, layout):
    odd_rows = [{"name": name, "gain": f"-{n}.5"} for n, name in enumerate(ODD)]
    estimates = {f"subset{n}": "50.0 (40.0–60.0)" for n in range(20)}
    capitals = {f"WOMEN:{n}0S": "50.0" for n in range(12)}
    tables = [
        Table("odd", " ".join(ODD), odd_rows, bold_highest=("gain",)),
        Table("oddlong", " ".join(ODD), odd_rows * 9, bold_highest=("gain",)),
        Table("oddheadings", "Odd headings", [{"method": "a"} | dict.fromkeys(ODD, "1.0")]),
        Table("wide", "Wide", [{"method": "a"} | estimates]),
        Table("capitals", "Capitals", [{"method": "MY-NEW-WARPED-HOG"} | capitals]),
        Table("capitalslong", "Capitals", [{"method": "MY-NEW-WARPED-HOG"} | capitals] * 40),
        Table("long", "Long", [{"row": f"row{n}", "text": "some words " * (n % 20)} for n in range(90)]),
        Table("longwide", "Long and wide", [{"method": f"method{n}"} | estimates for n in range(60)]),
    ]
    for table in tables:
        (tmp_path / f"{table.name}.tex").write_text(to_latex(table), "utf-8")
    for name in ("plain", "strangers", "occluded", "pairs"):
        for path in made(name).files.glob("tables/*.tex"):
            shutil.copy(path, tmp_path / f"{name}-{path.name}")
    names = sorted(path.stem for path in tmp_path.glob("*.tex"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs,longtable,tabularx}}\begin{{document}}"
        + "".join(f"\\input{{{name}}}\\clearpage\n" for name in names)
        + r"\begin{table}\caption{My own}\input{odd}\end{table}"
        + r"\sbox0{\input{plain-mine-p-ranking}}\sbox0{\input{long}}"
        + r"\makeatletter\typeout{Ends in \if@twocolumn two\else one\fi column}\end{document}"
    )
    log = sh(tmp_path, "pdflatex -halt-on-error -interaction=nonstopmode paper")
    assert not re.findall("Overfull.*|Float too large.*", log)
    assert f"Ends in {layout}" in log
    labels = re.findall(r"\\newlabel\{tab:(.*?)\}\{\{(\d+)\}", (tmp_path / "paper.aux").read_text())
    assert [int(n) for _, n in labels] == list(range(1, len(names) + 1))
    assert [name for name, _ in labels].count("odd") == 1
    plot = sh(made("plain").files, "pdftotext figures/mine-p-cmc.pdf -")
    assert "CNR-λ" in plot
    assert "Cumulative match" not in plot
    text = sh(tmp_path, "pdftotext -layout paper.pdf -")
    for kept in (
        r"\input{x} 5% & $1",
        "[a]",
        "*b",
        "λ",
        "[U+674E]",
        "subset19",
        "row89",
        "method59",
        "My own",
    ):
        assert kept in text
    assert r"\textbf{$-$0.5}" in (tmp_path / "odd.tex").read_text("utf-8")
