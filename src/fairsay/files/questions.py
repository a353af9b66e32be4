"""A user's file of questions, each with its passages if it has any."""

import logging
from collections import Counter
from dataclasses import replace
from typing import ClassVar

from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Item
from fairsay.core.words import counted
from fairsay.files import columns
from fairsay.files.cells import check_cells
from fairsay.files.layout import Layout
from fairsay.files.lookup import column_error, find_column
from fairsay.files.read import read_sheet
from fairsay.files.roles import Roles, find_roles
from fairsay.files.shapes import ANY_LOG
from fairsay.files.sheet import Sheet, as_text, is_blank

log = logging.getLogger(__name__)

_NAMES = (*ANY_LOG["question"], "questions", "prompts", "text")


class _OfQuestions(Layout):
    HEADER_NAMES: ClassVar[tuple[str, ...]] = _NAMES


def read_questions(source: str, layout: Layout) -> list[Item]:
    """Read each row as an item whose text is its question. A question with blank passages is asked without any."""
    given = layout.question_column or layout.text_column
    sheet = read_sheet(source, _OfQuestions.model_validate(layout.model_dump() | {"text_column": given}))
    roles = _roles(sheet, given, layout)
    check_cells(sheet, roles)
    questions = []
    for index, row in enumerate(sheet.rows):
        cells = {role: column.cell(row) for role, column in roles.columns.items()}
        if isinstance(cells["question"], dict | list):
            raise UsageError(
                f"The question on {sheet.line(index)} of {sheet.name} is a list or an object. Give the path of its "
                "words, as in --question-column messages.0.content."
            )
        if not is_blank(cells["question"]):
            asked = "\n\n".join(filter(None, map(as_text, [cells["question"], cells.get("background")])))
            fields, problem = columns.surroundings(cells | {"question": asked}, roles, Counter())
            if problem == columns.CUT_SOURCE:
                raise UsageError(f"Cannot read {sheet.line(index)} of {sheet.name}. {problem}")
            questions.append(
                Item(fields["question"], question=fields["question"], document=fields.get("document") or None)
            )
    if blank := len(sheet.rows) - len(questions):
        log.warning("In %s, %s left out for having no question.", sheet.name, counted(blank, "row is", "rows are"))
    return questions


def _roles(sheet: Sheet, given: str, layout: Layout) -> Roles:
    """Find the columns as in a log of answers, which the file is but for the answers, and say which are sent."""
    if len(sheet.columns) == 1:
        given = given or "1"
    question = next(filter(None, (find_column(sheet, given, [name], "--question-column") for name in _NAMES)), None)
    if question is None:
        raise column_error(sheet, "There is no column 'question', 'prompt' or the like.", "--question-column")
    as_log = replace(sheet, columns=[*sheet.columns, "output"], rows=[[*row, None] for row in sheet.rows])
    named = {"text_column": str(len(as_log.columns)), "question_column": given or str(question.place + 1)}
    roles = find_roles(as_log, layout.model_copy(update=named))
    sent = {role: column for role, column in roles.columns.items() if role in ("question", "document", "background")}
    roles = roles._replace(columns=sent, shape="")
    others = [
        repr(name) for at, name in enumerate(sheet.columns) if at not in {column.place for column in sent.values()}
    ]
    log.info("%s%s", roles, f" The models do not see {', '.join(others)}." if others else "")
    return roles
