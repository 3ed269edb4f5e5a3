"""The DICOM service with a stand-in for the network's prediction, which draws fixed blocks.

`python -m tests.support.service ARGUMENTS` is the real command line with that stand-in.
"""

import sys
import threading
import time
from dataclasses import replace
from queue import SimpleQueue

import numpy as np
import pydicom
from pynetdicom import AE

from tests.support.data import make_grid
from tests.support.predictions import make_prediction
from uqviewer import api
from uqviewer.exchange.courier import Courier
from uqviewer.exchange.ledger import list_arrivals
from uqviewer.exchange.outbox import Outbox
from uqviewer.exchange.service_log import ServiceLog
from uqviewer.triage.assessment import assess
from uqviewer.triage.verdict import Level, Verdict
from uqviewer.workflows.arrival_results import ResultFolders
from uqviewer.workflows.arrivals import ArrivalService
from uqviewer.workflows.result import Result

MODEL = "prostate-t2"
# Half of these slices would still cover enough for the model.
GRID = make_grid((12, 16, 16), (5, 1, 1))
VOXELS = np.random.default_rng(0).integers(0, 999, GRID.shape)
PATIENCE_SECONDS = 120


def stand_in_segment(segmenter, scan, level=Level.IN_DISTRIBUTION):
    """Nothing about its result shows that a series lacks slices."""
    probabilities = np.zeros((len(segmenter.model.settings.structures), *scan.grid.shape))
    for index, structure in enumerate(probabilities):
        structure[2:5, 2 + 3 * index : 4 + 3 * index, 4:12] = 1
    prediction = make_prediction(segmenter.model, probabilities)
    assessment = replace(assess(prediction, segmenter.profile), verdict=Verdict(level, ()))
    blank = np.zeros(scan.grid.shape, np.float32)
    return Result(scan, prediction, assessment, blank, blank, 0, 0, segmenter.configuration.site)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, [(a.state, a.reason) for a in list_arrivals()]
        time.sleep(0.02)
    return value


class RunningService:
    """What `uqviewer receive` runs, on a thread. `scans` has each scan that it contoured."""

    def __init__(self, site, out, to=None, wanted=None):
        self.notices, self.scans, self._unread = [], [], SimpleQueue()
        self.level, self.during_contouring = Level.IN_DISTRIBUTION, lambda: None
        self._segmenter = segmenter = api.Segmenter(MODEL, site=site)
        configuration = segmenter.configuration
        if wanted:
            model = replace(
                segmenter.model, settings=segmenter.model.settings.changed(input=wanted)
            )
            configuration = replace(configuration, model=model)
        folders = ResultFolders(configuration, segmenter.sampling, self._segment, out)
        self.service = ArrivalService(site, folders, self._hear, to and site.destination(to))
        self.port, self.inbox = self.service.receiver.port, self.service.inbox
        self.courier = Courier(Outbox(), site, ServiceLog(self.service.ledger, self._hear))
        self._thread = threading.Thread(target=self.service.run)
        self._thread.start()

    def next(self, kind=object, saying=""):
        """The next notice of this kind that has these words."""
        while True:
            notice = self._unread.get(timeout=PATIENCE_SECONDS)
            if isinstance(notice, kind) and saying in notice.text:
                return notice

    def connect(self, *syntaxes):
        entity = AE("SCANNER")
        entity.network_timeout = None
        entity.add_requested_context(pydicom.uid.MRImageStorage, list(syntaxes) or None)
        return entity.associate("127.0.0.1", self.port, ae_title="UQVIEWER")

    def bring(self, paths):
        """Returns the association, still open."""
        association = self.connect()
        for path in paths:
            assert association.send_c_store(pydicom.dcmread(path)).Status == 0
        return association

    def close(self):
        if self._thread.is_alive():
            self.service.close()
            self._thread.join()
            self.courier.close()

    def _hear(self, notice):
        self.notices.append(notice)
        self._unread.put(notice)

    def _segment(self, scan):
        self.scans.append(scan)
        self.during_contouring()
        return stand_in_segment(self._segmenter, scan, self.level)


def referenced_images(structure_set):
    """The series that an RTSTRUCT is for, and the UIDs of its images."""
    study = structure_set.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    series = study.RTReferencedSeriesSequence[0]
    images = {image.ReferencedSOPInstanceUID for image in series.ContourImageSequence}
    return series.SeriesInstanceUID, images


if __name__ == "__main__":
    from uqviewer_app.cli import main

    api.Segmenter.segment, api.Segmenter.predictor = stand_in_segment, None
    sys.exit(main())
