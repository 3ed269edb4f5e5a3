"""Nothing counts as seen or checked once that is no longer true of the contours."""

from scipy import ndimage

from tests.support.reviews import GRID
from uqviewer.imaging.planes import Plane
from uqviewer.review.membership import add_structure
from uqviewer.review.moving import move_structure
from uqviewer.triage.findings.finding import Kind


def test_small_moves_add_up_until_a_slice_must_be_seen_again(record):
    queue, unseen = record.finding_queue, []
    for index in range(GRID.shape[0]):
        queue.seen.mark(index)
    for _ in range(4):
        move_structure(record.review, Plane(0, 7), 1, (0, 1))
        queue.seen.mark(7)
        unseen.append(queue.unseen_slices(1))
    assert unseen[0] == []
    assert unseen[-1] == [3, 4, 5, 6, 8, 9, 10, 11]


def test_a_target_that_is_moved_far_out_of_a_fixed_ptv_is_a_finding(record):
    review = record.review
    mask = ndimage.binary_dilation(review.mask(1).whole(GRID.shape))
    ptv = add_structure(review, "PTV", mask=mask)
    move_structure(review, Plane(0, 7), 1, (0, 20))
    assert [each.kind for each in record.finding_queue.open_findings(ptv)] == [Kind.UNCOVERED]
