//! Pairs the outputs of two runs, and finds the pair that differs the most.

use std::sync::Arc;

use egui::{ColorImage, TextureHandle, TextureOptions};
use tintype_runtime::{Error, Port};

use super::difference::{self, Difference};
use crate::engine::Run;
use crate::inspector::numbers;

pub struct Outputs {
    /// The name of the output that is shown, unless each version has only that one.
    pub name: Option<String>,
    pub pictures: [Option<TextureHandle>; 2],
    pub difference: Result<(Difference, TextureHandle), String>,
    /// A sentence for each output that is new, gone or renamed, and for frames that differ.
    pub notes: Vec<String>,
}

pub async fn compare(context: &egui::Context, runs: &[Arc<Run>; 2]) -> Result<Outputs, Error> {
    let ports = runs.each_ref().map(|run| run.pipeline.outputs());
    let (pairs, mut notes) = pair(ports);
    let [old_frame, new_frame] = runs.each_ref().map(|run| run.frame_state.frame);
    notes.extend(
        (old_frame != new_frame).then(|| format!("This is frame {new_frame}, against the pinned {old_frame}.")),
    );

    let size = |found: &Result<Difference, String>| found.as_ref().map_or(f64::INFINITY, |found| found.largest);
    let mut largest: Option<([usize; 2], Result<Difference, String>)> = None;
    for pair in pairs {
        let found = match [0, 1].map(|side| runs[side].outputs[pair[side]].extents()) {
            [was, is] if was == is => Ok(difference::between([0, 1].map(|side| (&*runs[side], pair[side]))).await?),
            [was, is] => Err(format!("The output was {}, and is now {}.", numbers::extents(was), numbers::extents(is))),
        };
        if largest.as_ref().is_none_or(|(_, other)| size(&found) > size(other)) {
            largest = Some((pair, found));
        }
    }
    let has_several = ports.iter().any(|ports| ports.len() > 1);
    let name = largest.as_ref().filter(|_| has_several).map(|([_, new], _)| ports[1][*new].name.clone());
    let (shown, found) = largest.unwrap_or(([0, 0], Err("No output is in both versions.".into())));

    let load = |image: ColorImage| context.load_texture("comparison", image, TextureOptions::LINEAR);
    let mut pictures = [None, None];
    for (side, picture) in pictures.iter_mut().enumerate() {
        *picture = difference::thumbnail(&runs[side], shown[side]).await?.map(load);
    }
    let difference = found.map(|mut found| {
        let heat = load(std::mem::take(&mut found.picture));
        (found, heat)
    });
    Ok(Outputs { name, pictures, difference, notes })
}

/// Pairs outputs by name. If as many are left on each side, those were renamed, and are paired in order.
fn pair([old, new]: [&[Port]; 2]) -> (Vec<[usize; 2]>, Vec<String>) {
    let find = |ports: &[Port], port: &Port| ports.iter().position(|other| other.name == port.name);
    let mut pairs: Vec<_> = (0..new.len()).filter_map(|index| Some([find(old, &new[index])?, index])).collect();
    let [gone, added] = [(old, new), (new, old)]
        .map(|(own, other)| (0..own.len()).filter(|&index| find(other, &own[index]).is_none()).collect::<Vec<_>>());
    if gone.len() == added.len() {
        let renamed = || gone.iter().zip(&added).map(|(&was, &is)| [was, is]);
        pairs.extend(renamed());
        let note =
            |[was, is]: [usize; 2]| format!("`{}` is compared with the pinned `{}`.", new[is].name, old[was].name);
        return (pairs, renamed().map(note).collect());
    }
    let added = added.into_iter().map(|index| format!("`{}` is new.", new[index].name));
    (pairs, added.chain(gone.into_iter().map(|index| format!("`{}` is gone.", old[index].name))).collect())
}
