"""The rows of the store's patients and scans."""

from sqlite3 import Connection

from uqviewer.imaging.patient import Patient, ScanRef


def find_patient(connection: Connection, patient: Patient) -> int | None:
    """The row of the one stored patient who is known to be this one."""
    rows = connection.execute(
        "SELECT id, patient_id, patient_name FROM patients WHERE id_key = ? AND id_key != ''",
        (patient.id_key,),
    )
    stored = {row: Patient(*who) for row, *who in rows}
    equal = [row for row, other in stored.items() if other == patient]
    found = equal or [row for row, other in stored.items() if other.is_known_to_be(patient)]
    return found[0] if len(found) == 1 else None


def add_patient(connection: Connection, patient: Patient) -> int:
    """Its row, made if need be. Without an ID, nothing ties it to another, so it gets a new one."""
    row = find_patient(connection, patient)
    if row is None:
        values = patient.id_key, patient.id, patient.name
        return _inserted(connection, "patients VALUES (NULL, ?, ?, ?, NULL)", values)
    (name,) = connection.execute(
        "SELECT patient_name FROM patients WHERE id = ?", (row,)
    ).fetchone()
    # The fullest name is kept, or a scan without one would tie two men who share an ID together.
    if len(patient.name_key) > len(Patient(name=name).name_key):
        connection.execute("UPDATE patients SET patient_name = ? WHERE id = ?", (patient.name, row))
    return row


def add_scan(connection: Connection, patient: Patient, acquired: str, ref: ScanRef | None) -> int:
    """Its row, made if need be. `ref` is None for a review of version 1, which kept none."""
    facts = (ref.key, ref.series_uid, ref.voxels_sha256) if ref else (None, None, None)
    row = connection.execute("SELECT id FROM scans WHERE key = ?", facts[:1]).fetchone()
    if row:
        return int(row[0])
    values = add_patient(connection, patient), *facts, acquired
    return _inserted(connection, "scans VALUES (NULL, ?, ?, ?, ?, ?)", values)


def drop_scan_if_unused(connection: Connection, scan: int) -> None:
    """A patient's name, note and pinned reference go with the last scan."""
    if connection.execute("SELECT 1 FROM reviews WHERE scan = ?", (scan,)).fetchone():
        return
    patient = connection.execute("SELECT patient FROM scans WHERE id = ?", (scan,)).fetchone()
    connection.execute("DELETE FROM scans WHERE id = ?", (scan,))
    if not connection.execute("SELECT 1 FROM scans WHERE patient = ?", patient).fetchone():
        connection.execute("DELETE FROM patients WHERE id = ?", patient)


def drop_patient_if_unused(connection: Connection, patient: int | None) -> None:
    connection.execute(
        """DELETE FROM patients WHERE id = ?1 AND note IS NULL
        AND NOT EXISTS (SELECT 1 FROM scans WHERE patient = ?1)
        AND NOT EXISTS (SELECT 1 FROM pins WHERE patient = ?1)""",
        (patient,),
    )


def _inserted(connection: Connection, into: str, values: tuple[object, ...]) -> int:
    return connection.execute(f"INSERT INTO {into}", values).lastrowid or 0
