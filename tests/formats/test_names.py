import pytest

from uqviewer.formats.contours.file_names import structure_in
from uqviewer.formats.contours.names import match_regions, standard_name, structures_named
from uqviewer.formats.contours.regions import Region

STRUCTURES = ["CTV", "Bladder", "Rectum"]
MEANINGS = {
    "CTV": "ctv|Prostate|CTV_6000|CTVp_60Gy|CTV Prostate|prostrate|Próstata|PROSTATE_MR|CTV1",
    "Bladder": "bladder| BLADDER |Urinary bladder|Bladder_O|blader|Harnblase|Bladder (1)",
    "Rectum": "rectum|Rektum|OAR_Rectum",
    None: "PTV_6000|CTV+5|CTV-5|Bladder - 3|CTV 5mm|"
    "CTVn|CTV_SV|CTV-Rectum|Bladder_Wall|BladderW|Gallbladder|"
    "L_Bladder|zBladder|PTV_Prostate|Rectum_PRV|Rectum_03|Rectus|GTV|zCTV|BODY|12|",
}


@pytest.mark.parametrize(("structure", "names"), MEANINGS.items())
def test_spellings(structure, names):
    for name in names.split("|"):
        assert structures_named(name, STRUCTURES) == ([structure] if structure else []), name


@pytest.mark.parametrize(
    ("structure", "names"),
    [
        ("SeminalVes", "SV|Seminal Vesicles|seminal_vesicle|Samenblasen"),
        ("PTV", "ptv|PTV_6000|PTV Prostate|PTVp_60Gy|Planning Target Volume"),
        ("GTV", "GTVp|DIL|GTV_DIL|gtv1"),
        ("", "SeminalVes_L|L_Seminal_Vesicle|SV_prox|CTV_SV|PTV_SV|PTVn|PTV-Rectum|ITV_Prostate"),
    ],
)
def test_vesicles_and_the_other_targets(structure, names):
    assert {standard_name(name) for name in names.split("|")} == {structure}


@pytest.mark.parametrize(
    ("file_name", "structure"),
    [
        ("mask_Femur_L.nii.gz", "Femur_L"),
        ("mask_CTV_SV.nii.gz", "CTV_SV"),
        ("case_07_bladder.nii", "bladder"),
        ("ProstateX-0012_rectum_mask.mha", "rectum"),
        ("Rectum_PRV5.nrrd", "Rectum_PRV5"),
        ("P01_CTV+5.nii", "CTV+5"),
        ("Bladder_W.nii", "Bladder_W"),
        ("BladderMask.seg.nrrd", "Bladder"),
        ("prostate_07.nii.gz", "prostate"),
        ("prostate_07_rectum.nii.gz", "rectum"),
        ("prostate_07_PZ.nii.gz", "prostate_07_PZ"),
        ("sub-01_T2w_label-bladder_mask.nii", "bladder"),
        ("sub-01_desc-spleen_dseg.nii", "spleen"),
        ("SpaceOAR.nii", "SpaceOAR"),
        ("Case00_segmentation.mhd", ""),
        ("promise12-test15.nii.gz", ""),
        ("labels (1).nii.gz", ""),
        ("10005_1000005.nii.gz", ""),
    ],
)
def test_what_a_file_name_says(file_name, structure):
    assert structure_in(file_name) == structure


def test_other_models_structures_and_a_sites_aliases():
    assert structures_named("femur l", ["Femur_L", "Femur_R"]) == ["Femur_L"]
    assert structures_named("CTV_6000", ["Prostate"]) == ["Prostate"]
    assert structures_named("end darm", STRUCTURES, {"Rectum": ["Enddarm"]}) == ["Rectum"]
    assert structures_named("CTV+5", ["CTV5"]) == []


def test_the_exact_name_wins_unless_it_is_empty():
    def best(*regions):
        made = [Region(n, name, draw=None, empty=empty) for n, (name, empty) in enumerate(regions)]
        return [region.name for region in match_regions(made, STRUCTURES)["CTV"]]

    assert best(("Prostate", False), ("ctv", False)) == ["ctv"]
    assert best(("Prostate", False), ("ctv", True)) == ["Prostate"]
    assert best(("CTV_6000", False), ("CTV_5400", False)) == ["CTV_6000", "CTV_5400"]
