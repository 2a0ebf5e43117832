//! The workspace's crates, as cargo sees them.

use std::path::Path;

use cargo_metadata::{DependencyKind, MetadataCommand, Package};

use crate::imports::Imports;

pub struct Member {
    pub name: String,
    /// From the repository's root, with `/` between the parts.
    pub folder: String,
    /// Those of its tests are left out.
    pub dependencies: Vec<String>,
    /// Its library and each binary.
    pub targets: Vec<Imports>,
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn members() -> Vec<Member> {
    let metadata = MetadataCommand::new().cargo_path(env!("CARGO")).current_dir(root()).no_deps().exec().unwrap();
    let member = |package: &Package| {
        let folder = package.manifest_path.parent().unwrap().strip_prefix(&metadata.workspace_root).unwrap();
        let dependencies = package.dependencies.iter().filter(|it| it.kind != DependencyKind::Development);
        let targets = package.targets.iter().filter(|it| it.is_lib() || it.is_cdylib() || it.is_bin());
        Member {
            name: package.name.to_string(),
            folder: folder.as_str().replace('\\', "/"),
            dependencies: dependencies.map(|it| it.name.clone()).collect(),
            targets: targets.map(|it| Imports::of(it.src_path.as_std_path())).collect(),
        }
    };
    metadata.packages.iter().map(member).collect()
}
