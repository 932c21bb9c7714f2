"""ORL, the AT&T Database of Faces."""

from fewface.datasets.benchmark import Benchmark

ORL = Benchmark(
    name="orl",
    rank=2,
    title="ORL: 40 people, 400 images",
    credit="AT&T Laboratories Cambridge; Samaria and Harter 1994",
    terms="Free to use, with credit to AT&T Laboratories Cambridge.",
    obtain="Get att_faces.zip, the Database of Faces, from the Cambridge Computer Laboratory's AT&T archive.",
    pattern=r"(?P<person>s\d+)/\d+\.pgm",
    stems=("att_faces", "orl_faces"),
    loose="s1/1.pgm",
    url="https://www.cl.cam.ac.uk/Research/DTG/attarchive/pub/data/att_faces.zip",
    url_sha256="509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
    digest="65820beb5fb096f66517681b4fe990c7f2b8f891510414d44444b075c7ec87cb",
)
