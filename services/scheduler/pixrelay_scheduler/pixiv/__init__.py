"""A thin client for Pixiv's App API.

`models`, `errors` and `decode` are pure. This file imports nothing, so that selection rules can
use them without loading an HTTP library. The entry point is `account.PixivAccount`.
"""
