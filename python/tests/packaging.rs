//! The wheel's metadata agrees with how the extension is built.

#[test]
fn the_oldest_python_is_that_of_the_stable_abi() {
    let (_, rest) = include_str!("../Cargo.toml").split_once("abi3-py3").unwrap();
    let minor = &rest[..rest.find('"').unwrap()];
    assert!(include_str!("../../pyproject.toml").contains(&format!("requires-python = \">=3.{minor}\"")));
}
