import errno
import re
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

from tests.support.reports import rows_of, run
from uqviewer.commissioning.cache import default_cache
from uqviewer.commissioning.report.table import Table
from uqviewer.commissioning.summaries import Evaluation
from uqviewer.networks.folder import open_model
from uqviewer.triage.profile import open_profile

pytestmark = pytest.mark.usefixtures("reader")


def test_evaluate_writes_a_whole_report_and_goes_past_a_broken_case(cohort, tmp_path, capsys):
    cases, out = cohort(3), tmp_path / "out"
    (tmp_path / "1.nii").write_bytes(b"not an image")
    cases.write_text(cases.read_text() + "\nF,foreign,noise.nii,")
    nibabel.save(
        nibabel.Nifti1Image(np.random.default_rng(0).random((40, 40, 30)), np.eye(4)),
        tmp_path / "noise.nii",
    )
    assert run("evaluate", cases, "--out", out, "--stress", "--sweep") == 0
    assert "Left out: Line 3" in capsys.readouterr().out
    assert [row["Case"] for row in rows_of(out / "left_out.csv")] == ["Case 2"]
    assert {row["Case"] for row in rows_of(out / "accuracy_by_scan.csv")} == {"Case 1", "Case 3"}
    verdicts = {row["Scans"]: row["Warned"] for row in rows_of(out / "detection.csv")}
    assert verdicts["Foreign series, without headers"] == "1 of 1"
    page = (out / "report.html").read_text("utf-8")
    assert page.count('<img src="data:image/svg+xml;base64,') > 25
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    assert all((out / name).exists() for name in re.findall(r"\((\w+\.csv)\)", page))
    assert len(Evaluation.read(out / "evaluation.json").of("sweep")) == 2 * len(
        rows_of(out / "sweep.csv")
    )


@pytest.mark.usefixtures("no_charts")
def test_a_stopped_run_resumes_and_new_labels_need_no_new_run(
    cohort, tmp_path, reader, monkeypatch
):
    command, predict = (
        ("evaluate", cohort(3), "--out", tmp_path / "out", "--overwrite"),
        reader.predict,
    )

    def interrupted(*arguments):
        if reader.runs == 2:
            raise KeyboardInterrupt
        return predict(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(reader, "predict", interrupted)
        assert run(*command) == 130
    assert (run(*command), reader.runs) == (0, 3)
    assert run(*command[:-1]) == 1
    before = rows_of(tmp_path / "out" / "accuracy_by_scan.csv")
    shutil.copy(tmp_path / "1-label.nii", tmp_path / "0-label.nii")
    assert (run(*command), reader.runs) == (0, 3)
    after = rows_of(tmp_path / "out" / "accuracy_by_scan.csv")
    assert (after[0] != before[0], after[3:] == before[3:]) == (True, True)
    for cached in default_cache().iterdir():
        cached.write_bytes(cached.read_bytes()[:100])
    assert (run(*command), reader.runs) == (0, 6)
    assert rows_of(tmp_path / "out" / "accuracy_by_scan.csv") == after


@pytest.mark.parametrize(("labelled", "seen"), [(2, True), (1, False)])
def test_one_labelled_structure_is_enough_even_if_the_model_misses_it(
    cohort, tmp_path, labelled, seen
):
    cases = cohort(1)
    image = nibabel.load(tmp_path / "0.nii")
    labels = np.asarray(nibabel.load(tmp_path / "0-label.nii").dataobj)
    voxels = image.get_fdata() * seen
    nibabel.save(nibabel.Nifti1Image(voxels, image.affine), tmp_path / "scan.nii")
    nibabel.save(
        nibabel.Nifti1Image(labels * (labels == labelled), image.affine), tmp_path / "labels.nii"
    )
    cases.write_text("patient,image,label\nA,scan.nii,labels.nii")
    names = ["CTV", "Bladder", "Rectum"]
    mapping = [f"{name}={n if n == labelled else ''}" for n, name in enumerate(names, start=1)]
    assert run("evaluate", cases, "--out", tmp_path / "out", "--names", *mapping) == 0
    found = {
        row["Measure"]: row[names[labelled - 1]]
        for row in rows_of(tmp_path / "out" / "accuracy.csv")
    }
    assert (
        float(found["Dice"]) > 0.8 if seen else (found["Dice"], found["HD95, mm"]) == ("0", "inf")
    )


def test_a_full_disk_is_not_blamed_on_the_cases(cohort, tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cases = cohort(2)
    monkeypatch.setattr(Path, "write_bytes", full)
    assert run("evaluate", cases, "--out", tmp_path / "out") == 1
    said = capsys.readouterr()
    assert "no space left" in said.err
    assert "Left out" not in said.out


@pytest.mark.usefixtures("no_charts")
def test_names_stay_text_in_the_page_and_the_tables(cohort, tmp_path, model, profile):
    markup, formula = "<img src=x onerror=alert(1)>", "=1+1"
    folder = shutil.copytree(model.folder, tmp_path / "model", ignore=lambda *_: ["README.md"])
    for file in (folder / "model.json", folder / "profile.json"):
        text = file.read_text().replace('"CTV"', f'"{formula}"')
        file.write_text(text.replace('"Rectum"', f'"{markup}"').replace(profile.name, markup))
    cases, out = cohort(2, names=[markup, "@SUM(A1)"]), tmp_path / "out"
    assert run("evaluate", cases, "--out", out, "--model", folder, "--identified") == 0
    page = (out / "report.html").read_text("utf-8")
    assert markup not in page
    assert "&lt;img src=x onerror=alert(1)&gt;" in page
    for table in out.glob("*.csv"):
        cells = [cell for row in rows_of(table) for pair in row.items() for cell in pair]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert f"'{formula}" in rows_of(out / "accuracy.csv")[0]
    table = Table("t", "T", [{"a|b": "<b>\n\x1b"}])
    assert table.markdown() == "| a\\|b |\n| --- |\n| \\<b\\>   |"


@pytest.mark.usefixtures("no_charts")
def test_calibrate_writes_revisions_that_evaluate_uses(cohort, tmp_path, model, capsys):
    cases, site = cohort(4, "validation"), tmp_path / "site.json"
    assert run("calibrate", cases, "--out", site, "--catch", "90%") == 0
    assert "CTV: To catch 90%" in capsys.readouterr().out
    assert open_profile(model, site).title == "site, revision 1"
    assert run("calibrate", cases, "--out", site) == 1
    assert "already exists" in capsys.readouterr().err
    assert run("calibrate", cases, "--out", site, "--overwrite") == 0
    evaluate = ("evaluate", cases, "--out", tmp_path, "--profile", site)
    assert run(*evaluate) == 1
    assert "No case is in the test split" in capsys.readouterr().err
    assert run(*evaluate, "--split", "validation") == 0
    said = capsys.readouterr().out
    assert "Profile: site, revision 2" in said
    assert "4 of these scans set the profile's limits" in said


@pytest.mark.parametrize("share", ["0.9", "101", "most", "nan"])
def test_a_share_that_is_no_percentage_is_refused(share, capsys):
    with pytest.raises(SystemExit):
        run("calibrate", "cases.csv", "--out", "p.json", "--catch", share)
    assert "such as 90" in capsys.readouterr().err


def test_a_folders_profile_and_card_are_redone_without_the_test_split(cohort, tmp_path, model):
    cases = cohort(5, "validation")
    text = cases.read_text().replace("validation", "train", 2)
    cases.write_text(text + "\nT,test,absent.nii,absent-label.nii")
    stale = ["profile.json", "README.md"]
    folder = shutil.copytree(model.folder, tmp_path / "model", ignore=lambda *_: stale)
    assert run("calibrate", cases, "--model", folder, "--default") == 0
    assert len(open_profile(open_model(folder)).set_on) == 5
    card = (folder / "README.md").read_text("utf-8")
    assert "on 2 scans" in card
    assert "Measured on 3 scans" in card
