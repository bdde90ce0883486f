"""ROUGE-1, with words split and stemmed as Google's ADK does it, so that both give the same scores."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache

import regex

from agents_app.engine.caching import cached_up_to

# Chinese, Japanese and Korean count by character. Thai, Lao, Myanmar and Khmer have no spaces either, and
# count by character together with its vowel and tone marks.
_BY_CHARACTER = r"[\u4e00-\u9fff\u3040-\u30ff\uac00-\ud7af]"
_BY_CLUSTER = r"[[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]--\p{M}]"
_IN_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_BY_CHARACTER}--{_BY_CLUSTER}]"
_TOKEN = regex.compile(rf"{_BY_CHARACTER}|{_BY_CLUSTER}{_IN_WORD}*|{_IN_WORD}+", regex.VERSION1)


def rouge_1(answer: str, reference: str) -> float:
    """The F-measure of the words that two texts share, from 0 to 1."""
    said, wanted = _words(answer), _words(reference)
    if not (shared := (said & wanted).total()):
        return 0.0
    # 2 * shared / all is the same number, but rounds differently, which matters exactly at a threshold.
    precision, recall = shared / said.total(), shared / wanted.total()
    return 2 * precision * recall / (precision + recall)


def _words(text: str) -> Counter[str]:
    words = _TOKEN.findall(unicodedata.normalize("NFKC", text).lower())
    return Counter(_stemmer()(word) if word.isascii() and len(word) > 3 else word for word in words)


@cache
def _stemmer() -> Callable[[str], str]:
    # NLTK's Porter stemmer is ADK's, and differs from Snowball's on words as common as "days". It is
    # imported here because that is slow, and most processes never need it.
    from nltk.stem.porter import PorterStemmer

    return cached_up_to(5_000_000)(PorterStemmer().stem)
