"""A text for TelePost's reviewers, in each language that the config can choose."""

from msgspec import Struct

from pixrelay_shared.events.values import Language


class Words(Struct, frozen=True):
    """One text in Chinese and in English. Index it by language."""

    zh: str
    en: str

    def __getitem__(self, language: Language) -> str:
        return self.en if language == "en" else self.zh
