"""Operate and inspect the review page with Playwright."""


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save_download(page, path, button="#save-csv"):
    """Click the `button` selector, write the download to `path`, and return `path`."""
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path


def get_image_names(container):
    """Return the names of the images in the page or locator `container`, in display order."""
    return container.locator(".card code").all_inner_texts()


def locate_card(page, image_name):
    return page.locator("figure", has=page.locator("code").get_by_text(image_name, exact=True))


def get_corrected_names(page):
    return page.locator(".flipped code").all_inner_texts()
