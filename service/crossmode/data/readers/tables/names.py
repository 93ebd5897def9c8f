"""The names that labs give to columns of ids, sessions and row numbers."""

import re
from collections.abc import Sequence

# Lower case, without punctuation, in order of preference.
ID_NAMES = (
    *("participantid", "subjectid", "subid", "subjid", "subjectkey", "srcsubjectid"),
    *("subject", "participant", "recordid", "eid", "feid", "id", "patientid", "ptid", "studyid"),
    *("subj", "sub", "subjects", "subjectnumber", "subjectcode", "participantcode", "iid"),
    *("subjectno", "subjectnr", "subno", "subnum", "participantnumber", "rid", "patno"),
)
SESSION_NAMES = ("sessionid", "redcapeventname", "eventname", "session", "ses")
FREESURFER_CORNER = re.compile(r"[lr]h\.[\w.]+\.\w+|Measure:\w+")
COUNTER_NAME = re.compile(
    r"(?i)|x(\.\d+)?|unnamed: \d+(\.\d+)?|\.\.\.\d+|index|level_0"
    r"|row(_?(id|names?|number))?|#|n[or]\.?"
)

_NO_PUNCTUATION = str.maketrans("", "", " _-.#")


def bare(name: str) -> str:
    return name.lower().translate(_NO_PUNCTUATION)


def columns_named(names: Sequence[str], conventional: Sequence[str]) -> list[int]:
    """The columns that have one of these names, the most preferred first."""
    # One pass over the joined names is quick even when there are 500,000.
    joined = "\0" + bare("\0".join(names)) + "\0"
    found, place, counted = [], 0, 0
    initials = "".join(name[0] for name in conventional)
    for match in re.finditer(f"\0(?=[{initials}])({'|'.join(conventional)})(?=\0)", joined):
        place += joined.count("\0", counted, match.start())
        counted = match.start()
        found.append((conventional.index(match[1]), place))
    return [place for _, place in sorted(found)]


def heads_ids(name: str) -> bool:
    return bare(name) in ID_NAMES or FREESURFER_CORNER.fullmatch(name) is not None
