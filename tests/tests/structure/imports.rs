//! What each top-level module of a crate refers to. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, Meta, UseTree};

/// Stands for the items that the crate's root defines itself.
const ROOT: &str = "(root)";

#[derive(Default)]
pub struct Imports {
    /// The paths into `std`, and their prefixes.
    pub of_std: BTreeSet<String>,
    /// The files that have `#[doc(hidden)]` or `#[path]`.
    pub banned_attributes: Vec<PathBuf>,
    /// For each top-level module, the names at the crate's root that it refers to.
    references: BTreeMap<String, BTreeSet<String>>,
    /// For each top-level module, the names that it defines.
    definitions: BTreeMap<String, BTreeSet<String>>,
    /// The names that the root imports, each with the first segment of its path.
    root_imports: Vec<(String, String)>,
}

impl Imports {
    pub fn of(root: &Path) -> Self {
        let mut imports = Self::default();
        let folder = root.parent().unwrap().into();
        Walk { imports: &mut imports, folder, module: vec![], file: root.into() }.visit_source();
        imports
    }

    /// The modules of one cycle, in order.
    pub fn cycle(&self) -> Option<Vec<String>> {
        let mut finished = BTreeSet::new();
        self.references.keys().find_map(|module| self.cycle_from(module, &mut vec![], &mut finished))
    }

    fn cycle_from<'a>(
        &'a self,
        module: &'a str,
        stack: &mut Vec<&'a str>,
        finished: &mut BTreeSet<&'a str>,
    ) -> Option<Vec<String>> {
        if let Some(start) = stack.iter().position(|&earlier| earlier == module) {
            return Some(stack[start..].iter().map(ToString::to_string).collect());
        }
        if finished.contains(module) {
            return None;
        }
        stack.push(module);
        let used = self.references.get(module).into_iter().flatten().filter_map(|name| self.owner(name));
        let cycle = used.filter(|&other| other != module).find_map(|other| self.cycle_from(other, stack, finished));
        stack.pop();
        finished.insert(module);
        cycle
    }

    /// The top-level module that a name at the root comes from, unless it is another crate's.
    fn owner<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let defines = |module: &str| self.definitions.get(module).is_some_and(|names| names.contains(name));
        if self.references.contains_key(name) {
            return Some(name);
        }
        if name == "*" || defines(ROOT) {
            return Some(ROOT);
        }
        let mut imports = self.root_imports.iter().filter(|(_, from)| self.references.contains_key(from));
        imports.find(|(it, from)| it == name || (it == "*" && defines(from))).map(|(_, from)| from.as_str())
    }
}

struct Walk<'a> {
    imports: &'a mut Imports,
    /// That of the crate's root.
    folder: PathBuf,
    module: Vec<String>,
    file: PathBuf,
}

impl Walk<'_> {
    fn top_level(&self) -> String {
        self.module.first().map_or(ROOT, String::as_str).to_owned()
    }

    fn visit_source(&mut self) {
        let file = syn::parse_file(&fs::read_to_string(&self.file).unwrap());
        self.visit_file(&file.unwrap_or_else(|error| panic!("{}: {error}", self.file.display())));
    }

    fn refer(&mut self, path: &[String]) {
        let supers = path.iter().take_while(|segment| *segment == "super").count();
        let name = match path {
            [first, ..] if first == "std" => {
                self.imports.of_std.extend((1..=path.len()).map(|length| path[..length].join("::")));
                None
            }
            [first, name, ..] if first == "crate" => Some(name),
            _ if supers == self.module.len() => path.get(supers),
            _ => None,
        };
        self.imports.references.entry(self.top_level()).or_default().extend(name.cloned());
    }

    /// A macro's arguments have no grammar, so take every run of names that colons join.
    fn visit_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                TokenTree::Ident(name) if colons == 2 || path.is_empty() => {
                    path.push(name.to_string());
                    colons = 0;
                }
                other => {
                    self.refer(&std::mem::take(&mut path));
                    colons = 0;
                    match other {
                        TokenTree::Group(group) => self.visit_tokens(group.stream()),
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        _ => {}
                    }
                }
            }
        }
        self.refer(&path);
    }
}

impl Visit<'_> for Walk<'_> {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Const(it) => Some(&it.ident),
            Item::Enum(it) => Some(&it.ident),
            Item::Fn(it) => Some(&it.sig.ident),
            Item::Static(it) => Some(&it.ident),
            Item::Struct(it) => Some(&it.ident),
            Item::Trait(it) => Some(&it.ident),
            Item::Type(it) => Some(&it.ident),
            _ => None,
        };
        self.imports.definitions.entry(self.top_level()).or_default().extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        if item.attrs.iter().any(|it| is(it, "cfg", "test") || it.path().is_ident("path")) {
            return;
        }
        self.module.push(item.ident.to_string());
        self.imports.references.entry(self.top_level()).or_default();
        if let Some((_, items)) = &item.content {
            items.iter().for_each(|item| self.visit_item(item));
        } else {
            let stem = self.folder.join(self.module.join("/"));
            let file = if stem.with_extension("rs").exists() { stem.with_extension("rs") } else { stem.join("mod.rs") };
            let outer = std::mem::replace(&mut self.file, file);
            self.visit_source();
            self.file = outer;
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        for (path, name) in leaves(&item.tree, &[]) {
            // A re-export alone makes the root depend on nothing.
            match path.iter().find(|segment| !["crate", "self"].contains(&segment.as_str())) {
                Some(from) if self.module.is_empty() && from != "std" => {
                    self.imports.root_imports.push((name, from.clone()));
                }
                _ => self.refer(&path),
            }
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.refer(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_tokens(call.tokens.clone());
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if is(attribute, "doc", "hidden") || attribute.path().is_ident("path") {
            self.imports.banned_attributes.push(self.file.clone());
        }
    }
}

fn is(attribute: &Attribute, name: &str, argument: &str) -> bool {
    matches!(&attribute.meta, Meta::List(list) if list.path.is_ident(name) && list.tokens.to_string() == argument)
}

/// Each path that a `use` imports, with the name that it gets.
fn leaves(tree: &UseTree, prefix: &[String]) -> Vec<(Vec<String>, String)> {
    let path = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
    match tree {
        UseTree::Path(it) => leaves(&it.tree, &path(&it.ident)),
        UseTree::Group(it) => it.items.iter().flat_map(|tree| leaves(tree, prefix)).collect(),
        UseTree::Name(it) => vec![(path(&it.ident), it.ident.to_string())],
        UseTree::Rename(it) => vec![(path(&it.ident), it.rename.to_string())],
        UseTree::Glob(_) => vec![(path(&"*"), "*".into())],
    }
}
