import shutil

import pytest

from support import CNR, SEARCH, browser_page, results, run_here, sh, write_params, write_photos

HTML = "<img src=x onerror=alert(1)>"
PEOPLE = [HTML, "=1+1", "$(touch hacked)", "Zoë, 李", "007", r"$\frac$", *"abcdef"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write_photos(folder / "photos", PEOPLE, each=6)
    write_params(
        folder,
        report={"title": HTML},
        datasets={"=cmd()": {"source": "photos", "crop": "none"}},
        protocols={
            "closed": {"timed": True},
            "open": {"strangers": 0.5, "methods": "cnr"},
            "occluded": {"occlusion": {"kind": "block", "fraction": [0, 0.3]}, "methods": "cnr"},
        },
        methods={"cnr": CNR, r"<b>$\x$": SEARCH, "plain": {"variant_of": "cnr", "params": {"locality": 0}}},
    )
    run_here(folder)
    return folder


def test_the_pages_open_offline_and_names_stay_text(project):
    with browser_page() as page:
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto((project / "reports/report.html").as_uri())
        assert page.inner_text("h1") == HTML
        assert r"<b>$\x$" in page.locator("td").all_inner_texts()
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == len(list(project.glob("reports/plots/*.png"))) >= 5
        assert min(widths) > 300
        collapsed = page.locator("details", has_text="Paired sign-flip").first
        assert not collapsed.locator("table").is_visible()
        collapsed.locator("summary").click()
        assert collapsed.locator("table").is_visible()
        for link in page.locator("a:not([download])").evaluate_all(
            "all => all.map(a => a.getAttribute('href'))"
        ):
            assert (
                page.locator(link).count() == 1 if link[0] == "#" else (project / "reports" / link).is_file()
            )
        assert "`" not in page.inner_text("body")
        assert "fewface identify --closed-set" in page.locator("code").all_inner_texts()
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert 0 <= page.locator("nav a").first.bounding_box()["y"] < 100
        page.click("nav >> text=The methods")
        assert page.url.endswith("#section-1")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert 0 < page.locator(".to-contents").bounding_box()["y"] < 700

        page.click("text=See the faces")
        page.wait_for_url("**/private/faces.html")
        links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
        assert all((project / "reports/private" / link).is_file() for link in links)
        page.locator("li a", has_text=r"<b>$\x$").first.click()
        page.wait_for_load_state()
        assert HTML in page.locator("b").all_inner_texts()
        assert set(page.locator("b").all_inner_texts()) <= set(PEOPLE)
        faces = (
            "[...document.querySelectorAll('ol p[class]')].map(p => getComputedStyle(p, ':before').content)"
        )
        assert {face[:20] for face in page.evaluate(faces)} == {'url("data:image/jpeg'}
    assert all(url.startswith(("data:", (project / "reports").as_uri())) for url in requests)
    assert not problems


def test_a_copy_alone_gives_its_files_hides_links_to_its_folder_and_goes_back(project, tmp_path):
    shutil.copy(project / "reports/report.html", tmp_path)
    with browser_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        offered = page.locator("a[download]").evaluate_all("all => all.map(a => a.title)")
        patterns = "tables/*.csv", "tables/*.tex", "figures/*"
        files = [path for pattern in patterns for path in (project / "reports").glob(pattern)]
        assert {project / "reports" / name for name in offered} == set(files)
        for text in ("CSV", "LaTeX", "PDF", "points as CSV"):
            link = page.get_by_role("link", name=text, exact=True).first
            with page.expect_download() as started:
                link.click()
            original = project / "reports" / link.get_attribute("title")
            assert started.value.suggested_filename == original.name
            assert started.value.path().read_bytes() == original.read_bytes()
        assert page.locator("a:not([download], [href^='#']):visible").count() == 0

        page.click("nav >> text=The methods")
        place = page.evaluate("scrollY")
        page.click("nav >> text=Data and versions")
        assert page.evaluate("scrollY") > place
        page.go_back()
        assert page.url.endswith("#section-1")
        assert page.evaluate("new Promise(done => setTimeout(() => done(scrollY), 200))") == place


def test_the_contents_and_the_files_work_in_a_sandboxed_frame_like_mlflows(project):
    with browser_page() as page:
        page.set_content('<iframe sandbox="allow-scripts" width="1200" height="600"></iframe>')
        url = "URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
        page.evaluate(
            f"html => document.querySelector('iframe').src = {url}",
            (project / "reports/report.html").read_text("utf-8"),
        )
        frame = page.frame_locator("iframe")
        frame.locator("nav >> text=Data and versions").click()
        assert 0 <= frame.locator("h2", has_text="Data and versions").bounding_box()["y"] < 600
        for name in ("tables/methods.csv", "tables/methods.tex"):
            frame.locator(f"a[title='{name}']").click()
            assert frame.locator("textarea").input_value() == (project / "reports" / name).read_text(
                "utf-8-sig"
            )
        frame.get_by_role("link", name="PDF").first.click()
        assert "take figures/" in frame.locator("#shown-file").inner_text()
        assert not frame.locator("text=See the faces").is_visible()


def test_rates_beyond_the_data_are_refused_with_the_number_needed(project):
    page = (project / "reports/report.html").read_text()
    assert "1% needs 99" in page
    assert "target FPIR %" in page


def test_spreadsheets_get_text(project):
    assert {row["dataset"] for row in results(project)} == {"'=cmd()"}


def test_git_sees_no_face_even_without_a_gitignore(project):
    seen = sh(project, "git init -q; git -c core.quotePath=false status --porcelain -uall -- . ':!photos'")
    assert "reports/report.html" in seen
    assert "work/" not in seen
    assert "private" not in seen
    assert "virtual-samples" not in seen
