//! Opening the page in the user's browser.

use std::io::Write;

use tempfile::NamedTempFile;

/// Starts a browser, if there is a screen. Other users can see a program's arguments, so the address with its token goes
/// through a file that only this user can read. That file must be kept until the browser has read it.
pub fn open(url: &str) -> Option<NamedTempFile> {
    let has_screen = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    if cfg!(target_os = "linux") && !has_screen {
        return None;
    }
    let mut file = tempfile::Builder::new().prefix("kalpha-view-").suffix(".html").tempfile().ok()?;
    write!(
        file,
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={url}"><a href="{url}">kalpha</a>"#
    )
    .ok()?;
    open::that_detached(file.path()).ok()?;
    Some(file)
}
