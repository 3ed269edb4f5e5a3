import numpy as np
import pytest

from tests.support.cases import PELVIC, WANTED, noise, organs, save
from uqviewer.cases.sources import read_cases
from uqviewer.errors import UQViewerError
from uqviewer_app.cli import main

CLEAN = (
    "patient,split,image,label,series\n"
    "Åse,train,i/a.nii,l/a.nii,4.2\n"
    "B,validation,i/b.nii,l/b.nii,6\n"
)


def read(folder, text):
    (folder / "cases.csv").write_bytes(text.encode())
    return read_cases(folder)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace("4.2", "4,2").replace(";6", ";6,00"),
        CLEAN.replace("4.2", '"4,2"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("i/a.nii", '"""i/a.nii"""'),
        CLEAN.replace("train", "Training").replace("patient", "PATIENT_ID").replace("idation", ""),
        CLEAN.replace("series\n", "series,note\n").replace("4.2", '4.2,"two\nlines, here"'),
        CLEAN.replace("B,", "patient,split,image,label,series\nB,"),
        "\ufeff" + CLEAN,
        CLEAN.replace("split", "Set").replace("label", "Contours"),
        CLEAN.replace("split", "Used for").replace("label", "RT Struct"),
        "Our cohort; patient images, 2024\n\n" + CLEAN,
    ],
)
def test_a_list_as_spreadsheets_save_it_reads_like_a_clean_one(tmp_path, text):
    assert [(c.patient, c.split, c.image, c.label, c.series) for c in read(tmp_path, text)] == [
        ("Åse", "train", tmp_path / "i/a.nii", tmp_path / "l/a.nii", "4.2"),
        ("B", "validation", tmp_path / "i/b.nii", tmp_path / "l/b.nii", "6"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "C,tset,c.nii,d.nii", "Line 4 .* 'tset'"),
        (CLEAN.replace("split", "Use") + "C,holdout,c.nii,d.nii", "column use .* 'holdout'"),
        (CLEAN.replace("label", "Drawn"), "no column label .*drawn"),
        (CLEAN + "C,test,c.nii", "Line 4 .* no label"),
        (CLEAN + "C,,c.nii,d.nii", "Line 4 .* no split"),
        (CLEAN + "1.23457E+11,test,c.nii,d.nii", "Line 4 .* spreadsheet has rounded"),
        (CLEAN + "C,test,c.nii,d.nii,4,2", "Line 4 .* more cells than the header"),
        (CLEAN.replace("series", "Mask"), "two columns for label"),
        (CLEAN.replace("series", "structures").replace("4.2", "CTV=one"), "Line 2 .* Bladder=1"),
        ("patient,image,label\n", "holds no labelled scans"),
        ("a,b\n1,2", "no header row"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(UQViewerError, match=message):
        read(tmp_path, text)


def test_another_encoding_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "list.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(UQViewerError, match="save it as CSV UTF-8"):
        read_cases(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "cell", ["Rectum; Prostate; bladder", "CTV=2, Bladder=3, Rectum=1", "1=rectum|2=CTV|3=Bladder"]
)
def test_a_row_can_say_what_its_values_are(tmp_path, cell):
    save(tmp_path / "i.nii", noise(0))
    save(tmp_path / "l.nii", organs(2, 3, 1))
    (case,) = read(tmp_path, f'patient,image,label,structures\nA,i.nii,l.nii,"{cell}"')
    assert np.array_equal(case.load(PELVIC, WANTED)[1], organs())


def test_a_further_contrast_becomes_a_companion(tmp_path):
    save(tmp_path / "i.nii", noise(0))
    save(tmp_path / "adc.nii", noise(1))
    save(tmp_path / "l.nii", organs())
    (case,) = read(tmp_path, "patient,image,Image ADC,label\nA,i.nii,adc.nii,l.nii")
    assert case.load(PELVIC, WANTED)[0].companions == ()
    scan, _ = case.load(PELVIC, WANTED.changed(companions=("ADC",)))
    assert np.array_equal([scan.voxels, scan.companions[0].voxels], [noise(0), noise(1)])
    with pytest.raises(UQViewerError, match=r"Line 2 .* no T1 image"):
        case.load(PELVIC, WANTED.changed(companions=("T1",)))


def test_the_command_lists_every_case_and_every_fault(tmp_path, capsys):
    for seed in range(2):
        save(tmp_path / f"{seed}.nii", noise(seed))
    save(tmp_path / "l.nii", organs())
    rows = "A,train,0.nii,l.nii\nB,test,gone.nii,l.nii\nA,foreign,1.nii,\n"
    read(tmp_path, "patient,split,image,label\n" + rows)
    assert main(["cases", str(tmp_path)]) == 1
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [
        "A (1)  train  CTV 0.1 ml, Bladder 0.2 ml, Rectum 0.1 ml, SeminalVes 0.0 ml",
        f"B  test  Line 3 of cases.csv: Cannot read {tmp_path / 'gone.nii'} "
        "(no such file or directory); check the path.",
        "A (2)  foreign  CTV 0.0 ml, Bladder 0.0 ml, Rectum 0.0 ml, SeminalVes 0.0 ml",
        "3 cases: 1 train, 1 test, 1 foreign.",
    ]
    assert printed.err == "1 case cannot be used; see the lines above.\n"
