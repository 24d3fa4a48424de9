//! The image by itself.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::container::Image;
use super::network::in_own_network;

#[test]
#[ignore = "second tier: needs Buildah, umoci and root"]
fn the_demo_runs_from_the_image_as_its_user() {
    in_own_network(|| {
        let (image, folder) = (Image::build(), TempDir::new().unwrap());
        let programs = fs::read_dir(image.root().join("usr/bin")).unwrap();
        assert_eq!(programs.map(|file| file.unwrap().file_name()).collect::<Vec<_>>(), ["autobus"]);

        let mut container = image.container();
        assert_eq!(container.owner, [65532; 2]);
        let refusal = container.run(&["demo"]).stderr;
        assert!(refusal.contains("Read-only file system"), "{refusal}");

        container.mount_empty(folder.path().join("data"), "/var/lib/autobus");
        let demo = container.run(&["demo", "--format", "json"]).ok();
        let demo: Value = serde_json::from_str(&demo).unwrap();
        assert_eq!(demo["sent"], demo["received"]);
        let changes = demo["changes"].as_array().unwrap();
        assert_eq!((&changes[0]["to"], &changes.last().unwrap()["to"]), (&2.into(), &1.into()));
    });
}
