import csv
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from statistics import mean, stdev

import msgspec
import numpy as np
import pytest
from evaluation.blob_scenes import Lab, edit_labels, replace_in, turbgen
from markdown_it import MarkdownIt

from turbgen.benchmark.analysis import analyse
from turbgen.benchmark.published import read_published
from turbgen.benchmark.report.finding import finding

AWKWARD = "=SUM(1) <b>x</b> | *y* $z^$ [a](b) & `c` \\input{x} 5% #1"
STUDY = "Study's recipe"
TURBULENT = ("geometric", "zernike", "p2s")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    lab = Lab.new(tmp_path_factory.mktemp("lab"))
    replace_in(lab.profile, "steps = 4", f"epochs = 1\nlabel = '{AWKWARD}'")
    done = lab.benchmark(
        "--equal-steps", "--seeds", "0,1", "--tests", "p2s,clean,zernike,geometric"
    )
    assert done.exit_code == 0, done.output
    assert "Note" not in done.stderr
    assert done.stdout.strip() == (lab.runs / "report/report.md").read_text("utf-8").strip()
    return lab


@pytest.fixture(scope="module")
def analysis(finished):
    return analyse(finished.runs)


class Page(HTMLParser):
    """The tags, addresses, text and table rows of a page."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.rows, self.text, self.in_cell = [], [], [], "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data.replace("\xa0", " ")


def page_of(lab):
    return Page((lab.runs / "report/report.html").read_text("utf-8"))


def table_of(lab, name):
    with (lab.runs / "report" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def mean_ap(lab, arm, test):
    scores = [r["scores"]["AP"] for r in lab.results() if (r["arm"], r["test"]) == (arm, test)]
    assert len(scores) == 2
    return sum(scores) / 2


def test_tables_have_the_papers_layout_with_its_scores_beside_ours(finished):
    page = page_of(finished)
    header = ["Model", "Training", "AP", "AP50", "AP75", "AP_S", "AP_M", "AP_L"]
    assert page.rows.count(header) == 4
    ours = [row for row in page.rows if row[:2] == [AWKWARD, STUDY] and len(row) == len(header)]
    assert [row[2] for row in ours] == [
        f"{100 * mean_ap(finished, 'turbulent', test):.1f}" for test in ("clean", *TURBULENT)
    ]
    assert ours[0][6:] == ["–", "–"]
    assert ["45", "2"] in [row[-2:] for row in page.rows if row[:2] == [AWKWARD, STUDY]]
    table_6 = ["YOLOv8-x (published)", STUDY, "47.8", "77.6", "48.6", "34.6", "73.1", "79.1"]
    assert table_6 in page.rows
    assert "Labels are kept in place in every degraded set" in page.text
    for label in ("Not comparable", "other implementations", "Zernike"):
        assert label in page.text
    assert "scintillate" in page.text
    assert "10 test videos" in page.text and "optimistic" not in page.text


def test_gains_and_shares_follow_from_the_scores(finished):
    rows = [row for row in table_of(finished, "gains.csv") if row["test"] == "geometric"]
    gains = {(row["arm"], row["baseline"]): row for row in rows if row["quantity"] == "gain"}
    assert {pair: row["equal_steps"] for pair, row in gains.items()} == {
        ("turbulent", "clean"): "False",
        ("turbulent", "control"): "True",
        ("control", "clean"): "False",
    }
    gain = gains["turbulent", "control"]
    expected = mean_ap(finished, "turbulent", "geometric") - mean_ap(
        finished, "control", "geometric"
    )
    assert abs(expected) > 1e-3
    assert float(gain["value"]) == pytest.approx(expected, abs=1e-6)
    assert float(gain["low"]) < expected < float(gain["high"])
    kept = next(row for row in rows if (row["quantity"], row["arm"]) == ("kept", "control"))
    assert mean_ap(finished, "control", "clean") == pytest.approx(1)
    assert float(kept["value"]) == pytest.approx(
        mean_ap(finished, "control", "geometric"), abs=1e-6
    )


def test_the_page_is_self_contained_and_warns_about_its_frames(finished):
    page = page_of(finished)
    assert all(address.startswith(("data:image/", "#")) for address in page.addresses)
    assert sum(address.startswith("data:image/jpeg") for address in page.addresses) == 4 * 2
    assert "rect" in page.tags and not {"script", "link", "b"} & set(page.tags)
    assert "fall under the terms of their source" in page.text


def test_markdown_renders_to_the_same_tables_as_the_page(finished):
    text = (finished.runs / "report/report.md").read_text("utf-8")
    rendered = Page(MarkdownIt("commonmark").enable("table").render(text))
    assert rendered.rows == page_of(finished).rows
    assert rendered.addresses == ["gain.png", "strength.png"]


def test_csv_holds_every_result_and_no_formula(finished):
    rows = table_of(finished, "scores.csv")
    measured = [row for row in rows if (row["origin"], row["class"]) == ("measured", "all")]
    assert [float(row["AP"]) for row in measured] == pytest.approx(
        [result["scores"]["AP"] for result in finished.results()], abs=1e-6
    )
    assert sum(row["origin"] == "published" for row in rows) == 24
    assert {row["model"] for row in measured + table_of(finished, "gains.csv")} == {f"'{AWKWARD}"}


def test_an_unfinished_run_without_frames_says_so_and_holds_no_pixels(finished, tmp_path):
    lab = finished.copy(tmp_path)
    record = json.loads((lab.runs / "results.json").read_text())
    del record["results"][-4:]
    (lab.runs / "results.json").write_text(json.dumps(record))
    assert turbgen("report", lab.runs, "--frames", 0).exit_code == 0
    page = page_of(lab)
    assert "Unfinished: 20 of 24" in page.text
    assert {address[:14] for address in page.addresses} == {"data:image/svg"}
    seeds = {(row["arm"], row["baseline"]): row["seeds"] for row in table_of(lab, "gains.csv")}
    assert (seeds["turbulent", "control"], seeds["turbulent", "clean"]) == ("1", "2")


def test_few_videos_are_labelled_optimistic_and_an_ap_of_zero_keeps_no_share(tmp_path):
    lab = Lab.new(tmp_path, videos=9)
    replace_in(lab.adapter, "area >= 12", "area >= 9999")
    text = lab.benchmark().stdout
    assert "Intervals are optimistic" in text and "do not cover the spread" in text
    assert "| blob | Clean only | – |" in text
    assert not re.search(r"\bnan\b", text)


def test_a_set_that_changed_since_it_was_scored_is_refused(finished, tmp_path):
    lab = finished.copy(tmp_path)
    edit_labels(lab.source, "val", lambda coco: coco["annotations"].pop())
    turbgen(
        "make-test",
        "--sim",
        "clean",
        "--source",
        lab.source,
        "--out",
        lab.runs / "sets",
        "--overwrite",
    )
    assert "test-clean has changed since it was scored" in turbgen("report", lab.runs).stderr


def test_edited_predictions_are_refused(finished, tmp_path):
    lab = finished.copy(tmp_path)
    (lab.runs / lab.results()[0]["predictions"]).write_text("[]")
    assert ".json has changed since it was scored" in turbgen("report", lab.runs).stderr


def test_the_folder_above_a_benchmark_is_pointed_to_it(finished):
    assert f"Name one benchmark: {finished.runs}" in turbgen("report", finished.folder).stderr


def test_published_scores_give_the_shares_that_the_simulators_are_calibrated_to():
    without = [ap for (_, arm), ap in read_published().ap().items() if arm == "clean"]
    for test, expected in {"geometric": (64, 75), "zernike": (56, 64), "p2s": (30, 40)}.items():
        shares = [round(100 * ap[test] / ap["clean"]) for ap in without]
        assert (min(shares), max(shares)) == expected


def test_the_mean_of_three_and_the_spread_follow_from_the_scores(finished):
    def gain(seed):
        ap = {(r["arm"], r["test"]): r["scores"]["AP"] for r in results if r["seed"] == seed}
        return mean(ap["turbulent", test] - ap["control", test] for test in TURBULENT)

    results, rows = finished.results(), table_of(finished, "gains.csv")
    (row,) = [r for r in rows if (r["test"], r["baseline"]) == ("mean of three", "control")]
    assert float(row["value"]) == pytest.approx(mean([gain(0), gain(1)]), abs=1e-6)
    assert float(row["seed_sd"]) == pytest.approx(stdev([gain(0), gain(1)]), abs=1e-6)
    of_ap = [(float(r["low"]), float(r["high"])) for r in rows if r["quantity"] == "AP"]
    assert all(0 <= low <= high <= 1 for low, high in of_ap)


@pytest.mark.parametrize(
    ("gain", "noise", "verdict"),
    [
        (0.05, 0.01, "is better"),
        (-0.05, 0.01, "is worse"),
        (0.05, 0.1, "makes no clear difference"),
    ],
)
def test_the_finding_says_what_the_numbers_do(analysis, gain, noise, verdict):
    control, turbulent = (
        next(a for a in analysis.arms if a.name == n) for n in ("control", "turbulent")
    )
    errors = np.r_[0, np.random.default_rng(0).normal(0, noise, 1000)]
    changed = {
        seed: {test: ap + gain + errors for test, ap in by_test.items()}
        for seed, by_test in control.resampled.items()
    }
    arms = [control, replace(turbulent, resampled=changed)]
    text = finding(replace(analysis, arms=arms))[1]
    shown = "+5.0" if gain > 0 else "−5.0"
    assert f"the study's recipe {verdict} on the study's turbulent sets ({shown} [" in text
    assert "unequal" not in text
    arms[0] = replace(analysis.arms[0], resampled=control.resampled)
    assert "unequal steps" in finding(replace(analysis, arms=arms))[1]


def test_columns_of_gamma_are_in_order(analysis):
    geometric = analysis.record.tests["geometric"]
    more = {f"gamma{g}": msgspec.structs.replace(geometric, position={"γ": g}) for g in (150, 25)}
    record = msgspec.structs.replace(analysis.record, tests=analysis.record.tests | more)
    in_order = ["clean", "gamma25", "geometric", "gamma150", "zernike", "p2s", "mean of three"]
    assert replace(analysis, record=record).tests == in_order


def test_latex_holds_the_pages_numbers_and_keeps_text_as_text(finished):
    latex = (finished.runs / "report/tables.tex").read_text("utf-8")
    assert latex.isascii() and r"\input" not in latex
    label = r"=SUM(1) \textless{}b\textgreater{}x\textless{}/b\textgreater{} \textbar{} {*}y{*} "
    label += r"\$z\textasciicircum{}\$ {[}a{]}(b) \& \`{}c\`{} \textbackslash{}input\{x\} 5\% \#1"
    assert rf"{{\itshape {label}}}" in latex
    assert f"{STUDY} & {100 * mean_ap(finished, 'turbulent', 'p2s'):.1f} & " in latex
    assert latex.count(r"\begin{tabular}") == page_of(finished).tags.count("table")


def test_figures_are_vectors(finished):
    for name in ("gain", "strength"):
        pdf, svg = ((finished.runs / f"report/{name}.{k}").read_bytes() for k in ("pdf", "svg"))
        assert pdf.startswith(b"%PDF") and b"/Subtype /Image" not in pdf and b"/Type3" not in pdf
        assert b"<path" in svg and b"<image" not in svg


def test_a_report_on_validation_frames_says_so_and_shows_no_published_score(tmp_path):
    lab = Lab.new(tmp_path)
    text = lab.benchmark("--on", "validation", "--tests", "clean,gamma50,geometric").stdout
    assert "on validation frames" in text.splitlines()[0] and "(published)" not in text
    assert (lab.runs / "validation/report/curves.pdf").exists()
    latex = (lab.runs / "validation/report/tables.tex").read_text("utf-8")
    assert latex.count("Scored on validation frames.}") == latex.count(r"\caption") > 0
    assert not (lab.runs / "report").exists() and not list(lab.runs.glob("sets/test-*"))


@pytest.mark.slow
def test_workers_resample_as_one_process_does(finished, analysis, monkeypatch):
    monkeypatch.setattr("turbgen.benchmark.workers.WORTH_WORKERS_BYTES", 0)
    gains = [
        [pair.gain(test) for pair in each.comparisons() for test in each.tests]
        for each in (analysis, analyse(finished.runs, workers=2))
    ]
    assert gains[0] == gains[1] != []
