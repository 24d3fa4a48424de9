//! Takes plotly.js out of the `plotly` crate, leaving behind the MathJax script that comes with it.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let scripts = plotly::Plot::offline_js_sources();
    let (_, first) = scripts.split_once('>').ok_or("plotly offers no script")?;
    let (script, _) = first.split_once("</script>").ok_or("plotly's script has no end")?;
    if !script.contains("plotly.js v") {
        return Err("plotly's first script is not plotly.js".into());
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("plotly.min.js"), script)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
