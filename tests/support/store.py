"""Putting made-up reviews into the store, and getting them back."""

import sqlite3
from contextlib import closing

from tests.support.reviews import record_of
from uqviewer.review.edits import Decision
from uqviewer.review.store.store import Store


def saved(record):
    with closing(Store().writer()) as writer:
        writer.save(record.snapshot())
    return record


def opened(record, key=None):
    with closing(Store().writer()) as writer:
        writer.open(record, key)
    return record


def reopened(case, profile, key=None):
    return opened(record_of(case, profile, predicted=False), key)


def approved(record, ids=None):
    record.approve(ids or list(record.review.structures), "Made-up reviewer", "Seen")
    return record


def execute(query):
    with closing(sqlite3.connect(Store().database.path)) as connection, connection:
        return connection.execute(query).fetchall()


def comparable(state):
    """A ReviewState as plain values, since edits are equal only to themselves."""

    def step(each):
        values = dict(vars(each))
        if isinstance(each, Decision) and not isinstance(each.voxels, range):
            values["voxels"] = each.voxels.tolist()
        return type(each), values

    history = [(edit.action, list(map(step, edit.steps))) for edit in state.history]
    return vars(state) | {"history": history}
