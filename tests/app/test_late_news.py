"""Nobody signs, or runs a model, on the strength of words that are no longer true."""

from dataclasses import replace

from tests.support.reviews import voxels_of
from uqviewer.imaging.masks import BoxedMask
from uqviewer.triage.findings.finding import Kind, failed_check
from uqviewer_app.window.dialogs.finish import FinishDialog
from uqviewer_app.window.workspace import RecordSection


def ready_to_sign(user):
    user.press("Ctrl+Return")
    dialog = user.dialog(FinishDialog)
    dialog.form.name.insert("A. Reviewer")
    dialog.form.reason.insert("Seen")
    return dialog


def test_a_finding_that_comes_while_the_summary_is_open_closes_it(reviewer):
    record, closed = reviewer.session.record, []
    ready_to_sign(reviewer).rejected.connect(lambda: closed.append(True))
    reviewer.session.change(lambda _: None)
    assert not closed
    where = BoxedMask.of_voxels(voxels_of(7, 60, slice(50, 60)), record.scan.grid.shape)
    late = failed_check(Kind.FOLD, record.review.structures[1], "it folds", where)
    reviewer.session.change(lambda _: setattr(record.finding_queue, "extra", lambda: [late]))
    assert closed


def test_a_goal_that_fails_while_the_summary_is_open_is_shown_before_signing(reviewer):
    warnings = []
    reviewer.window.record_sections.append(lambda _: RecordSection("Dose", warnings=warnings))
    dialog = ready_to_sign(reviewer)
    warnings.append("Rectum V36Gy < 1 ml: failed.")
    reviewer.click(dialog.verb)
    assert not reviewer.session.review.approvals
    assert warnings[0] in dialog.warnings.text()
    assert dialog.warnings.isVisible()
    reviewer.click(dialog.verb)
    reviewer.wait(lambda: dialog.filed)


def test_a_model_with_other_structures_does_not_promise_to_keep_the_edits(reviewer, model):
    session = reviewer.session
    session.edit(lambda review: review.paint(voxels_of(1, 1, slice(5)), 1))
    other = model.settings.structures[0].changed(name="Prostate"), *model.settings.structures[1:]
    settings = model.settings.changed(structures=other, weights_sha256="0" * 64)
    session.model = replace(model, settings=settings)
    reviewer.window.commands.refresh()
    reviewer.run("model.run")
    assert "without your edits" in reviewer.answer("Cancel")
