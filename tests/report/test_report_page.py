import base64
import html
import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image
from report_results import HOSTILE, dynamic, everything, hostile, solved, static

from kanphys.errors import InputError
from kanphys.formula.parse import parse
from kanphys.report import page as page_module
from kanphys.report.facts import rounded
from kanphys.report.mathml import to_mathml
from kanphys.report.render import render, render_panel

# The page allows no scripts, so a second one frames it at each width and measures it from outside.
PROBE = """<body><script>
const facts = {};
for (const width of [1280, 360]) {
  const frame = Object.assign(document.createElement("iframe"), {width, height: 900, src: "report.html"});
  frame.onload = () => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const [top, bottom] = [...page.querySelector("mfrac").children].map(part => part.getBoundingClientRect());
    facts[width] = {
      title: page.title,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      scrolling: all(".law, .scroll, .wide").filter(box => box.scrollWidth > box.clientWidth + 1).length,
      images: all("img").map(image => image.naturalWidth > 0),
      stacked: top.bottom <= bottom.top,
      scripts: all("script").length,
      targets: all("a").map(link => page.querySelector(link.hash + " h2").textContent),
    };
    document.title = JSON.stringify(facts);
  };
  document.body.append(frame);
}
</script>"""


@pytest.fixture(scope="module")
def page():
    return render(everything(), ".html", {"lost": HOSTILE[1]})


def test_the_page_refers_to_nothing_outside_itself(page):
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not re.search(r"<script|<link|url\(|@import", page)
    assert all(text in html.unescape(page) for text in HOSTILE)


def test_each_result_has_its_plots(page):
    captions = re.findall(r"<figcaption>(.*?)<", page)
    assert captions.count("Data and formula") == captions.count("Residuals") == 3
    assert {"The front", "The KAN and its learned edges", "Response factors of q to Te"} <= set(captions)
    drawn = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'xml;base64,([^"]*)"', page)]
    assert {"log(x)", "exp", "exact"} <= {text for svg in drawn for text in svg.itertext()}


def test_a_formula_stands_beside_the_solution_of_its_pde():
    page, error = render([solved()], ".html"), rounded(solved().solver.relative_l2, 2)
    assert {"Data and formula", "AL-PKAN: solution"} <= set(re.findall(r"<figcaption>(.*?)<", page))
    rows = [line for line in render([solved(), solved().solver], ".md").splitlines() if line.startswith("| case2 |")]
    assert [r"\operatorname{erfc}" in row for row in rows] == [True, False]
    assert all(f"| {error} |" in row for row in rows)


def test_results_beyond_the_limit_keep_their_tables(monkeypatch):
    monkeypatch.setattr(page_module, "PLOTTED_RESULTS", 1)
    page = render([hostile()] * 3, ".html")
    assert (page.count("<figure>"), page.count("<h3>Constants"), page.count("Only the first 1")) == (2, 3, 2)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_chromium_shows_the_page_wide_and_narrow(page, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", "--dump-dom", (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    facts = json.loads(html.unescape(re.search("<title>(.*?)</title>", shown)[1]))
    expected = {
        "title": "Physical laws and solutions · kanphys",
        "overflow": 0,
        "scrolling": 0,
        "images": [True] * page.count("<figure>"),
        "stacked": True,
        "scripts": 0,
        "targets": [result.name for result in everything()],
    }
    assert facts == {"1280": expected, "360": expected}


def test_mathml_is_well_formed_and_holds_the_symbols():
    markup = to_mathml(parse("dT*erfc(x/sqrt(alpha*t))**2 - 2.5e-6*Abs(lag(T_out, 3))"), "温度")
    root = ElementTree.fromstring(f"<p>{markup.replace('<wbr>', '')}</p>")
    assert "".join(root.itertext()) == "温度[n]=ΔTerfc(xαt)2−2.5×10−6|Tout[n−3]|"
    assert all(len(element) == 2 for tag in ("mfrac", "msup", "msub") for element in root.iter(tag))


def test_plots_come_in_each_image_format_and_leave_matplotlib_alone():
    before = dict(matplotlib.rcParams)
    assert Image.open(io.BytesIO(render([hostile()], ".png"))).width == 1500
    assert render([static()], ".pdf").startswith(b"%PDF")
    assert ElementTree.fromstring(render([hostile()], ".svg")).tag.endswith("svg")
    assert dict(matplotlib.rcParams) == before


def test_an_image_shows_one_result():
    with pytest.raises(InputError, match="one result"):
        render([static(), dynamic()], ".png")


def test_a_long_title_is_wrapped_and_not_cut():
    result = static().model_copy(update={"name": "the north wall of the old town hall " * 4 + "end"})
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        words = " ".join(ElementTree.fromstring(render([result], ".svg")).itertext()).split()
    assert f"{result.name}: T = {result.formula}" in " ".join(words)


def test_one_panel_is_saved_at_its_printed_width(tmp_path):
    static().save(tmp_path / "residuals.png", panel="resid")
    assert Image.open(tmp_path / "residuals.png").width == int(90 / 25.4 * 600)
    svg = ElementTree.fromstring(render_panel([static()], ".svg", "2", 127))
    assert svg.get("width") == "360pt"
    with pytest.raises(InputError, match="1 Data and formula; 2 Residuals"):
        render_panel([static()], ".pdf", "carpet", 90)
