"""Comments and NetworkX's attribute dictionaries, which are cut before lines are split."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.readers.numerals import SPREADSHEET_ERROR
from gcnbench.graphs.readers.rows import Lines, first, matches, read_lines, to_numpy, without
from gcnbench.graphs.readers.source import Source

# A comment that could as well begin with a name, such as a hashtag.
HASHTAG = r"\s*[#%][^\s#%!=*,;|-].*"
_MARKS = b"#", b"%", b"//", b"`", b"--", b"=="
_COMMENT = r"\s*(?:[#%].*|//(?:\s.*)?|```\w*\s*|[|+]?[-=]{3}[-=|+: ]*|\| ?:?-{3}[-|: ]*)"
_AFTER_NUMBERS = r"(\s*[-+\d.]+(?:[\s,;|]+[-+\d.eE]+)+)\s*[#](?:[^,;|\t]*|\s.*)"
_AFTER_ANYTHING = r'((?:[^"]|"[^"]*")+?)\s+#(?:\s.*)?'
_WEIGHT = r"""(?i)['"]weight['"]: *(?:np\.\w+\()?['"]?(?P<weight>[^,})'"]*)"""
_WEIGHT_ALONE = r"(?:[^{}]*\{'weight': [-+.\de]+\})?"
MAX_HASHTAGS = 1000


def are_comments(texts: pa.Array, skip_hashtags: bool) -> np.ndarray:
    found = matches(texts, _COMMENT)
    if found.any():
        names = rf"\s*{SPREADSHEET_ERROR}.*" + ("" if skip_hashtags else f"|{HASHTAG}")
        found[found] = ~matches(texts.filter(found), names)
    return found


def cut_trailing_comments(texts: pa.Array, anywhere: bool) -> pa.Array:
    """After numbers always; after names only if `anywhere`, since `Room # 5` is a name."""
    if pc.any(pc.match_substring(texts, "#")).as_py():
        for pattern in [_AFTER_NUMBERS] + [_AFTER_ANYTHING] * anywhere:
            if (found := matches(texts, pattern)).any():  # far quicker than replacing
                cut = pc.replace_substring_regex(texts.filter(found), f"^{pattern}$", r"\1")
                texts = pc.replace_with_mask(texts, found, cut)
    return texts


@dataclass
class Cleaner:
    """Gives the lines of data, and keeps count of what it leaves out."""

    source: Source
    skip_hashtags: bool  # whether `#word` begins a comment
    dictionary: str = ""  # what stands before the `{` of each line's dictionary, if they have one
    comments: int = 0  # how many were skipped
    hashtags: list[tuple[int, str]] = field(default_factory=list)  # comments that may be edges

    def lines(self, first_line: int, separator: str) -> Iterator[Lines]:
        anywhere = separator == " " or bool(self.source.options.comments)
        for block in read_lines(self.source):
            raw = block[0].buffers()[-1].to_pybytes()
            marked = any(mark[:1] in raw and mark in raw for mark in _MARKS)  # one byte is quicker
            block = without(block, block[1] <= self.source.options.skip_lines)
            if marked:
                block = self._without_comments(block)
            texts, numbers = without(block, block[1] < first_line)
            if self.dictionary:
                texts = self._without_dictionaries(texts, numbers)
            yield cut_trailing_comments(texts, anywhere) if marked else texts, numbers

    def _without_comments(self, block: Lines) -> Lines:
        comments = are_comments(block[0], self.skip_hashtags)
        self.comments += int(comments.sum())
        if comments.any() and len(self.hashtags) < MAX_HASHTAGS:
            texts, numbers = without(block, ~comments)
            texts, numbers = without((texts, numbers), ~matches(texts, HASHTAG))
            self.hashtags += zip(numbers.tolist(), texts[:MAX_HASHTAGS].to_pylist(), strict=False)
        return without(block, comments)

    def _without_dictionaries(self, texts: pa.Array, numbers: np.ndarray) -> pa.Array:
        """A dictionary gives way to its weight, or to nothing. It is never evaluated."""
        texts = pc.ascii_rtrim_whitespace(texts)
        if self.source.options.weighted and matches(texts, _WEIGHT_ALONE).all():  # the quick way
            return pc.ascii_rtrim(pc.replace_substring(texts, "{'weight': ", ""), "}")
        parts = pc.split_pattern(texts, self.dictionary + "{", max_splits=1)
        opened = to_numpy(pc.list_value_length(parts)) == 2
        if (row := first(opened & ~to_numpy(pc.ends_with(texts, "}")))) is not None:
            raise self.source.error(
                "the edge's attributes are cut off before their }", numbers[row]
            )
        ends = pc.list_element(parts, 0)
        if not self.source.options.weighted:
            if pc.any(pc.match_substring(texts, ": ")).as_py():
                self.source.note(
                    "Ignored the edges' attributes; graph.weighted=true uses 'weight'."
                )
            return ends
        weights = pc.struct_field(pc.extract_regex(texts, _WEIGHT), "weight")
        if (opened & to_numpy(weights.is_null())).any():
            self.source.note("Gave the weight 1 to the edges without a 'weight'.")
        joined = pc.binary_join_element_wise(ends, weights.fill_null("1"), self.dictionary)
        return pc.if_else(opened, joined, texts)
