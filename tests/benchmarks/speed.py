"""`make benchmark`: times from one run, each beside what it should be compared with.

Name sections to run only those: python -m tests.benchmarks.speed plain window
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.benchmarks import rivals
from tests.benchmarks.plain_loop import plain_loop_seconds
from tests.support import planning
from tests.support.data import COHORT, DICOM, as_nibabel
from uqviewer import api
from uqviewer.cases.sources import read_cases
from uqviewer.imaging.resampling import Resampler
from uqviewer.inference import sampler
from uqviewer.inference.predictor import Predictor
from uqviewer.inference.preprocessing import prepare
from uqviewer.networks.folder import open_model
from uqviewer.networks.weights import save_model
from uqviewer.training import loop
from uqviewer.training.dataset import PreparedCase, prepare_case
from uqviewer.training.planning import open_recipe
from uqviewer.training.starting import random_network

STUDY = DICOM / "prostatex_0000"
CPU = torch.device("cpu")
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
# A child starts with its parent's peak memory, so a small process stands between.
WITH_PEAK_MEMORY = (
    "import resource, subprocess, sys, time; started = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def process(*arguments, **environment):
    """A Python process's seconds and peak gigabytes."""
    command = [sys.executable, "-c", WITH_PEAK_MEMORY, sys.executable, *map(str, arguments)]
    whole, kilobytes = subprocess.check_output(command, env=os.environ | environment).split()
    return float(whole), int(kilobytes) / 1e6


@cache
def segment(source, *options, runs=5, **environment):
    """The medians of `seconds.inference`, the whole process's seconds and its gigabytes."""
    found = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as out:
            command = "-m", "uqviewer_app", "segment", source, "--out", out, *options
            whole = process(*command, **environment)
            result = json.loads(Path(out, "result.json").read_text())
        found.append((result["seconds"]["inference"], *whole))
    return np.median(found, axis=0)


def plain(folder):
    looped = plain_loop_seconds()
    print(f"Plain loop: {looped:.1f} s")
    segmenter, scan = api.Segmenter(), api.open_scan(STUDY)
    times = {
        "segment": segment(STUDY)[0],
        "Python, warm": np.median([segmenter.segment(scan).inference_seconds for _ in range(5)]),
        "segment, limited to AVX2": segment(STUDY, runs=3, **AVX2)[0],
        "segment, van-lente": segment(STUDY, "--model", "van-lente", runs=1)[0],
    }
    for name, taken in times.items():
        print(f"  {name}: {taken:.2f} s, {looped / taken:.1f} times faster")


def limits(folder):
    inference, whole, gigabytes = segment(STUDY)
    floor = inference + np.median([process("-c", "import torch")[0] for _ in range(5)])
    print(f"A cold segment: {whole:.2f} s, {whole / floor:.2f} times (import torch + inference)")
    many = segment(STUDY, "--passes", 500, runs=1)
    print(
        f"500 passes: {many[0] / inference:.1f} times the time of 50, "
        f"{many[2] / gigabytes:.2f} times their {gigabytes:.2f} GB"
    )
    for name in ("prostate-t2", "van-lente"):
        taken = segment(STUDY, "--model", name, runs=1)[0]
        gigaflops = _gigaflops(name)
        print(f"{name}: {gigaflops:.0f} GFLOP in convolutions, {gigaflops / taken:.0f} GFLOP/s")


def _gigaflops(name):
    """The counter sees one thread only, so the sampler is kept on it."""
    shared_out = sampler.share_out
    sampler.share_out = lambda work, items, *_: [work(item, lambda _: None) for item in items]
    try:
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            Predictor(open_model(name), "cpu").predict(api.open_scan(STUDY))
    finally:
        sampler.share_out = shared_out
    return counter.get_total_flops() / 1e9


@cache
def planning_scan(folder):
    """A real scan at 1 mm, off centre among a real thigh's tissue, filling 512 x 512 x 300."""
    scan, spacing_mm = api.open_scan(DICOM / "prostatex_0001", series=6), (1, 400 / 512, 400 / 512)
    thin = planning.at_spacing(scan, np.zeros(scan.grid.shape, np.uint8), spacing_mm)
    thigh = api.open_scan(DICOM / "sts001_mr_t2_mim" / "dicom")
    large, _ = planning.surrounded(*thin, planning.other_anatomy(thin[0], thigh))
    nibabel.save(as_nibabel(large.voxels.astype(np.int16), large.grid), folder / "planning.nii")
    return folder / "planning.nii"


def large(folder):
    inference, whole, gigabytes = segment(planning_scan(folder), runs=3)
    print(
        f"512 x 512 x 300: {inference:.2f} s, {inference / segment(STUDY)[0]:.1f} times "
        f"prostatex_0000; the whole process {whole:.1f} s and {gigabytes:.2f} GB"
    )


def window(folder):
    for name, source in (("prostatex_0000", STUDY), ("512 x 512 x 300", planning_scan(folder))):
        # A process of its own, so that its memory is the window's alone.
        command = [sys.executable, "-m", "tests.benchmarks.first_contours", source]
        print(f"Window, {name}: {subprocess.check_output(command, text=True)}", end="")


def others(folder):
    model, scan, ours = open_model(), api.open_scan(STUDY), segment(STUDY)[0]
    for name, rival in (
        ("The same network looped in ONNX Runtime", rivals.onnx_runtime_seconds),
        ("One nnU-Net v2 prediction", rivals.nnunet_seconds),
    ):
        theirs = rival(model, scan, folder)
        print(f"{name}: {theirs:.1f} s, {theirs / ours:.1f} times our {ours:.2f} s")


def training(folder):
    cases = [case for case in read_cases(COHORT) if case.split == "train"][:5]
    for name in ("prostate-t2", "van-lente"):
        recipe = open_recipe(name)
        prepared = [prepare_case(case, recipe) for case in cases]
        fitting = recipe.fitting.changed(steps=40, pretrained_encoder=None)
        (folder / name).mkdir()
        started = time.perf_counter()
        loop.fit(recipe.changed(fitting=fitting), prepared, [], folder / name, CPU, lambda _: None)
        slices = fitting.steps * fitting.batch_size / (time.perf_counter() - started)
        print(f"Training {name}: {slices:.0f} slices a second")


def vnet(folder):
    """Leousi's full size, on a real T2 and ADC. The weights have had one step, so it only times."""
    recipe, scan = open_recipe("leousi"), api.open_scan(STUDY)
    scan = replace(scan, companions=(api.open_scan(STUDY, series=7),))
    image, grid, _ = prepare(scan, recipe.model.input, None)
    gland = Resampler(scan.grid, grid).volume(api.segment(scan).prediction.labels == 1)
    odds = np.full(len(gland), 1 / len(gland))
    case = PreparedCase(torch.from_numpy(image), torch.from_numpy(gland[None]), grid, 1, odds)
    network = random_network(recipe)
    network.move(CPU)
    step = seconds(lambda: loop._gradient(network, [case], recipe, 1, CPU))
    print(f"V-Net, 2 x 192 x 192 x 64: {step:.0f} s for a training step of two volumes")
    predictor = Predictor(save_model(network, recipe.model, folder), "cpu")
    print(f"  50 passes on {grid.shape[::-1]}: {seconds(lambda: predictor.predict(scan)):.0f} s")


SECTIONS = {each.__name__: each for each in (plain, limits, large, window, others, training, vnet)}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        for section in sys.argv[1:] or SECTIONS:
            SECTIONS[section](Path(scratch))
