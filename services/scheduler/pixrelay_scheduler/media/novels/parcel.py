"""Makes those files of a novel that a route or the download directory will use."""

import asyncio
from collections.abc import Mapping
from io import BytesIO
from typing import BinaryIO

from pixrelay_scheduler.media.context import DownloadContext, MediaContext
from pixrelay_scheduler.media.disk import in_thread, temporary_file
from pixrelay_scheduler.media.downloads import Downloads
from pixrelay_scheduler.media.library import metadata_files
from pixrelay_scheduler.media.names import extension, file_name
from pixrelay_scheduler.media.novels import documents, images, language, preview
from pixrelay_scheduler.media.novels.documents import Novel
from pixrelay_scheduler.media.novels.images import Image
from pixrelay_shared.config.routes import ROUTE_TYPES
from pixrelay_shared.events.values import MediaAsset, Parcel, StoredFile


async def fetch(downloads: Downloads, novel: Novel) -> Parcel:
    context, work = downloads.context, novel.work
    cell = context if isinstance(context, DownloadContext) else None
    settings, page = context.config.download, preview.settings_of(cell) if cell else None
    shown, remarks = await asyncio.to_thread(images.embedded, novel.content)
    cover, picture = (
        (None, None) if context.downloads_only else await images.cover(downloads, novel)
    )
    fields = {}
    files: dict[Image, BinaryIO] = {}
    if settings.materialization_policy == "eager" and (page or _wants_zip(context)):
        files, failures = await images.download(downloads, shown)
        shown, remarks = list(files), remarks + failures
    stored = await _store(downloads, novel, shown, files)
    stored_cover = None
    if cover and picture and cell and _shows_covers(cell):
        name = file_name(work.id, work.title, f"_cover{extension(cover)}")
        stored_cover = await downloads.keep(picture, name)
    # Last, so that nothing is published for a novel that could not be stored.
    if cell and page and shown:
        links = {image.marker: image.path for image in shown}
        markdown = await asyncio.to_thread(documents.markdown, novel, context.label, links)
        try:
            fields[page.field] = await preview.publish(cell, page, work, markdown, shown, files)
        except preview.NotPublished as error:
            remarks.append(f"it has no preview page: {error.problem}")
    sources = ({"novelcover": cover} if cover else {}) | {image.id: image.url for image in shown}
    return Parcel(
        files=tuple(stored),
        media_assets=tuple(
            MediaAsset(asset_id=f"{settings.asset_namespace}:{work.id}:{id}", source_url=url)
            for id, url in sources.items()
        ),
        variables={"language": language.describe(novel.language)},
        literal_fields=fields,
        remarks=tuple(remarks),
        cover=stored_cover,
    )


async def _store(
    downloads: Downloads, novel: Novel, shown: list[Image], files: Mapping[Image, BinaryIO]
) -> list[StoredFile]:
    context = downloads.context
    text = documents.plain_text(novel, context.label)
    # Cut for the longest ending, so that all of a novel's files share one stem.
    stem = file_name(novel.work.id, novel.work.title, ".txt.json").removesuffix(".txt.json")
    stored = [await downloads.keep(BytesIO(text.encode()), f"{stem}.txt")]
    if not (shown and _wants_zip(context)):
        return stored
    links = {image.marker: image.path if image in files else image.url for image in shown}
    markdown = await asyncio.to_thread(documents.markdown, novel, context.label, links)
    by_path = {image.path: file for image, file in files.items()}
    if context.downloads_only:
        stored.append(await downloads.keep(BytesIO(markdown.encode()), f"{stem}.md"))
        stored += [await downloads.keep(file, path) for path, file in by_path.items()]
    if files:
        [facts] = metadata_files(novel.work, context.label).values()
        texts = {f"{stem}.txt": text, f"{stem}.md": markdown, f"{stem}.txt.json": facts.decode()}
        with temporary_file() as archive:
            await in_thread(documents.write_zip, archive, texts, by_path)
            stored.append(await downloads.keep(archive, f"{stem}.zip"))
    return stored


def _shows_covers(cell: DownloadContext) -> bool:
    types = (ROUTE_TYPES.get(route.type) for route in cell.plan.routes)
    return any(each and each.shows_covers for each in types)


def _wants_zip(context: MediaContext) -> bool:
    if context.downloads_only or not isinstance(context, DownloadContext):
        return True
    routes = (context.config.delivery.targets.get(route.name) for route in context.plan.routes)
    takes = (not route or route.takes_archives(context.runtime.env) for route in routes)
    return any(takes)
