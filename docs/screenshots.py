"""Take the screenshots of the manual: ``python docs/screenshots.py FOLDER``.

FOLDER is the project of docs/tutorial.md after its first run. This needs Chromium and the `dev` extra.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import browser_page, free_port, mlflow_server

IMAGES = Path(__file__).resolve().parent / "images"
_CNR_RUNS = """select run_uuid from params where key = 'grid.log10.locality'
               and run_uuid in (select run_uuid from tags where key = 'fewface.latest' and value = 'true')
               and run_uuid in (select run_uuid from params where key = 'gallery_size' and value = '1')"""


def main(project: Path) -> None:
    shutil.copy(project / "reports/plots/orl-sample-few-photos-heatmap-cnr.png", IMAGES / "heatmap.png")
    with closing(sqlite3.connect(project / "mlflow.db")) as database:
        runs = json.dumps([run for (run,) in database.execute(_CNR_RUNS)])
    with mlflow_server(project, "ui", free_port()) as address, browser_page() as page:
        page.set_viewport_size({"width": 1200, "height": 760})
        page.goto((project / "reports/report.html").as_uri())
        page.screenshot(path=IMAGES / "report.png")
        page.set_viewport_size({"width": 1800, "height": 760})
        page.goto(f'{address}/#/compare-runs?runs={runs}&experiments=["1"]')
        page.get_by_text("grid.log10.ridge").first.wait_for(state="attached")
        page.wait_for_timeout(5000)  # The plot is drawn after its labels appear.
        page.screenshot(path=IMAGES / "mlflow.png", clip={"x": 200, "y": 0, "width": 1150, "height": 600})
    (project / "server.log").unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
