"""A thin client for Pixiv's App API. The entry point is `account.PixivAccount`.

This file imports nothing, so that pure code can use `models` without loading an HTTP library.
"""
