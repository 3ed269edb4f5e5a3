import pytest

from tests.support.data import REPOSITORY
from uqviewer.errors import UQViewerError
from uqviewer.settings import Site, open_site


def test_the_kept_sample_opens_and_can_become_this_computers():
    assert open_site() == Site()
    assert (Site().receive.host, Site().receive.accept) == ("127.0.0.1", ())
    site = open_site(REPOSITORY / "tests" / "samples" / "site-v1.json")
    assert (site.style("CTV").name, site.receive.accept) == ("CTV_Prostate", ("MRSIM",))
    assert site.destination(None) == site.destination("planning") == site.destination("TPS")
    site.save()
    assert open_site() == site


def test_settings_as_people_type_them(tmp_path):
    path = tmp_path / "site.toml"
    text = (
        '[Structures.ctv]\r\nName = " Prostate "\r\ntype = "organ"\r\n[Receive]\r\naccept = "MR 1"'
    )
    path.write_text(text + '\r\nPort = "104"', encoding="utf-8-sig")
    site = open_site(path)
    assert (site.style("CTV").name, site.style("CTV").type) == ("Prostate", "ORGAN")
    assert (site.receive.accept, site.receive.port) == (("MR 1",), 104)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format_version = 2", "format version 2"),
        ("[structures.CTV]\ntype = 'target'", "a type is one of"),
        ("[structures.CTV]\nname = 'a\\b'", "no backslash"),
        ("[structures.CTV]\nname = 'x'\n[structures.Rectum]\nname = 'X'", "share a name"),
        ("[receive]\naccept = ['SEVENTEEN_LETTERS']", "1 to 16"),
        ("[receive]\nhost = ''", "receive.host"),
    ],
)
def test_wrong_settings_are_named(tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(UQViewerError, match=cause):
        open_site(tmp_path / "site.toml")


def test_a_destination_can_be_typed():
    typed = Site().destination("A@B@[::1]:104")
    assert (typed.ae_title, typed.host, typed.port) == ("A@B", "::1", 104)
    for wrong in (None, "planning", "TPS@localhost", "TPS@localhost:99999"):
        with pytest.raises(UQViewerError, match="give AE@HOST:PORT"):
            Site().destination(wrong)
