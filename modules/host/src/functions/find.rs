//! `file.find`, without its actions that change things.

use std::path::{Path, PathBuf};

use saltmarsh_model::pattern::{Flags, Pattern};
use saltmarsh_model::{Failure, Value, arguments, wildcard};

use super::declare::functions;
use super::metadata::{self, Followed};
use crate::files::{Entry, Kind, LastLink};
use crate::{Observer, Result};

functions! {
    /// The paths at and below `path` that pass the tests. `print` chooses other columns than the
    /// path.
    "file.find": find(&["path"]), ReadsHost(|_| Value::List(Vec::new()));
}

arguments! {
    pub(super) struct Find {
        /// May hold wildcards.
        path: PathBuf,
        name: Option<String>,
        iname: Option<String>,
        regex: Option<String>,
        r#type: Option<String>,
        mindepth: usize = 0,
        maxdepth: Option<usize>,
        print: String = "path".to_owned(),
    }
}

fn find(call: Find, host: &Observer<'_>) -> Result<Vec<Value>> {
    let anchored = |regex| Pattern::new(&format!(r"\A(?:{regex})"), Flags::NONE);
    let regex = call.regex.as_ref().map(anchored).transpose()?;
    if call.r#type.as_ref().is_some_and(|letters| letters.contains(|it| !"fdlps, ".contains(it))) {
        return Err(Failure::new("argument `type`: the supported letters are f, d, l, p and s"));
    }
    let mut rows = Vec::new();
    for path in call.candidates(host)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !call.accepts_name(&name) || !regex.as_ref().map_or(Ok(true), |it| it.is_match(&name))? {
            continue;
        }
        let entry = Followed { path: path.clone(), follow_symlinks: true }.entry(host)?;
        let (_, letter) = metadata::type_names(&entry.kind);
        if call.r#type.as_ref().is_none_or(|letters| letters.contains(letter)) {
            rows.push(call.row(&path, &entry, host)?);
        }
    }
    let first_column = |row: &Value| row.as_list().and_then(<[_]>::first).unwrap_or(row).clone();
    rows.sort_by_cached_key(|row| (first_column(row).as_int(), first_column(row).to_string()));
    Ok(rows)
}

impl Find {
    fn candidates(&self, host: &Observer<'_>) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for top in host.glob(&self.path)? {
            let is_folder =
                host.entry(&top, LastLink::Follow)?.is_some_and(|it| it.kind == Kind::Folder);
            if is_folder && self.maxdepth != Some(0) {
                let real = host.resolve(&top, LastLink::Follow)?;
                let below = host.walk(&real, self.maxdepth)?;
                let relative = below.iter().filter_map(|(path, _)| path.strip_prefix(&real).ok());
                let deep_enough = relative.filter(|path| path.iter().count() >= self.mindepth);
                paths.extend(deep_enough.map(|path| top.join(path)));
            }
            paths.extend((self.mindepth == 0).then_some(top));
        }
        Ok(paths)
    }

    fn accepts_name(&self, name: &str) -> bool {
        let ignoring_case =
            |it: &String| wildcard::matches(&it.to_lowercase(), &name.to_lowercase());
        self.name.as_ref().is_none_or(|pattern| wildcard::matches(pattern, name))
            && self.iname.as_ref().is_none_or(ignoring_case)
    }

    /// One column stands alone, and several make a list.
    fn row(&self, path: &Path, entry: &Entry, host: &Observer<'_>) -> Result<Value> {
        let cell = |column: &str| match column {
            "path" => Ok(path.display().to_string().into()),
            "name" => Ok(path.file_name().unwrap_or_default().display().to_string().into()),
            "size" => Ok(entry.size.into()),
            "type" => Ok(metadata::type_names(&entry.kind).1.to_string().into()),
            "mode" => Ok((entry.mode & 0o777).into()),
            "mtime" => Ok(entry.modified.into()),
            "user" => metadata::user_of(entry, host),
            "group" => metadata::group_of(entry, host),
            _ => Err(Failure::new(format!("argument `print`: `{column}` is not supported"))),
        };
        let columns = self.print.split([',', ' ']).filter(|column| !column.is_empty());
        let cells = columns.map(cell).collect::<Result<Vec<Value>>>()?;
        Ok(<[Value; 1]>::try_from(cells).map_or_else(Value::List, |[only]| only))
    }
}
