"""Other ways to do the same job, from the `benchmark` extra. Each returns its seconds."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import torch

from tests.support.data import COHORT, as_nibabel
from uqviewer.cases.sources import read_cases
from uqviewer.inference.preprocessing import context_slices, prepare
from uqviewer.inference.statistics import RunningStatistics
from uqviewer.networks.dropout import draw_masks
from uqviewer.networks.weights import load_network


def network_input(model, scan):
    """Every slice of the scan, padded as the network needs."""
    image, grid, _ = prepare(scan, model.settings.input, None)
    slices = image[0, context_slices(grid, model.settings.input.context_mm)]
    return np.pad(slices, [(0, 0), (0, 0), *((0, -n % 16) for n in slices.shape[2:])])


def onnx_runtime_seconds(model, scan, folder):
    """The whole network 50 times, with our statistics: by slice or by scan, whichever is faster."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    network, slices = load_network(model), network_input(model, scan)
    masks = draw_masks(network.dropout_sites, 50, np.random.default_rng(0))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Spinning threads would slow the statistics that follow each run.
    options.add_session_config_entry("session.force_spinning_stop", "1")

    def looped(batch, passes):
        path = folder / f"batch-{batch}.onnx"
        if not path.exists():
            example = torch.from_numpy(slices[:batch]), [mask[:1] for mask in masks]
            torch.onnx.export(network, example, path, verbose=False)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        names = [each.name for each in session.get_inputs()]
        started = time.perf_counter()
        for part in np.split(slices, len(slices) // batch):
            statistics = RunningStatistics(network.classes, part[:, 0].shape, torch.device("cpu"))
            for n in range(passes):
                inputs = [part, *(mask[n : n + 1].numpy() for mask in masks)]
                (output,) = session.run(None, dict(zip(names, inputs, strict=True)))
                statistics.add(torch.from_numpy(output).transpose(0, 1)[None])
            statistics.mutual_information()
        return time.perf_counter() - started

    return looped(min((1, len(slices)), key=lambda batch: looped(batch, 4)), 50)


def nnunet_seconds(model, scan, folder):
    """One default prediction of 3d_fullres, as nnU-Net plans it for the training scans."""
    os.environ.update({f"nnUNet_{k}": str(folder / k) for k in ("raw", "preprocessed", "results")})
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
    from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    description = _write_dataset(model, folder / "raw" / "Dataset001_Pelvis")
    planning = "nnunetv2.experiment_planning.plan_and_preprocess_entrypoints"
    command = [sys.executable, "-m", planning, "-d", "1", "--no_pp", "-npfp", "2"]
    subprocess.run(command, check=True, capture_output=True)
    plans = PlansManager(str(folder / "preprocessed" / "Dataset001_Pelvis" / "nnUNetPlans.json"))
    plan = plans.get_configuration("3d_fullres")
    network = get_network_from_plans(
        plan.network_arch_class_name,
        plan.network_arch_init_kwargs,
        plan.network_arch_init_kwargs_req_import,
        input_channels=1,
        output_channels=len(description["labels"]),
        deep_supervision=False,
    )
    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.manual_initialization(
        network, plans, plan, [network.state_dict()], description, "nnUNetTrainer", (0, 1, 2)
    )
    started = time.perf_counter()
    predictor.predict_single_npy_array(scan.voxels[None].copy(), {"spacing": scan.grid.spacing_mm})
    return time.perf_counter() - started


def _write_dataset(model, folder: Path):
    settings = model.settings
    cases = [case for case in read_cases(COHORT) if case.split == "train"]
    for part in ("imagesTr", "labelsTr"):
        (folder / part).mkdir(parents=True)
    for n, case in enumerate(cases):
        scan, labels = case.load(settings.structures, settings.input)
        nibabel.save(as_nibabel(scan.voxels, scan.grid), folder / f"imagesTr/{n:03}_0000.nii")
        nibabel.save(as_nibabel(labels, scan.grid), folder / f"labelsTr/{n:03}.nii")
    names = ["background", *(structure.name for structure in settings.structures)]
    description = {
        "channel_names": {"0": "T2"},
        "labels": {name: n for n, name in enumerate(names)},
        "numTraining": len(cases),
        "file_ending": ".nii",
    }
    (folder / "dataset.json").write_text(json.dumps(description))
    return description
