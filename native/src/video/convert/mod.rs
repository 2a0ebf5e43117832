//! Writes the pipelines that convert a frame's planes to an input's array, and an output's array to planes.
//!
//! They run on the device, before and after the user's pipeline, whose schedule they leave alone.

mod chroma;
mod picture;

use tintype_runtime::Type;

use super::pixel_format::Component;
use super::stream_format::{Matrix, StreamFormat};
use chroma::Resampler;
pub use picture::Picture;

/// How a stream's frames become an input.
#[derive(Clone, Copy)]
pub struct Decoding {
    pub format: StreamFormat,
    pub picture: Picture,
    /// Whether transparency that the picture leaves out goes to the outputs. Otherwise it is laid over white.
    pub sets_alpha_aside: bool,
}

/// How an output becomes a stream's frames.
pub struct Encoding {
    pub picture: Picture,
    pub format: StreamFormat,
    /// The input that the output follows.
    pub source: Option<Decoding>,
}

/// A pipeline's text. Its Funcs are all of `(x, y)`.
#[derive(Default)]
struct Text(String);

impl Decoding {
    /// Its inputs are the planes.
    pub fn pipeline(&self) -> String {
        let (mut text, Self { format, picture, .. }) = (Text::default(), self);
        let (colours, alpha) = self.define_colours(&mut text);
        let ([black, white], ty) = (picture.levels(format.pixels.white()), picture.ty);
        let is_float = format.pixels.sample_type().is_float();
        let stored = |value: String| {
            let value = if is_float && ty.is_float() { value } else { format!("clamp({value}, 0.0, 1.0)") };
            match ty {
                Type::Bool => format!("{value} >= 0.5"),
                _ if ty.is_float() && (is_float || !picture.keeps_numbers()) => format!("{ty}({value})"),
                _ => format!("{ty}(floor({value} * {:?} + {:?}))", white - black, black + 0.5),
            }
        };
        let alpha = picture.has_alpha().then(|| alpha.unwrap_or("f32(1)".into()));
        let channels: Vec<String> = colours.into_iter().chain(alpha).map(stored).collect();
        text.output("picture", &picture.arrange(["x", "y"], "c"), &channels, &picture.extents());
        text.0
    }

    /// Declares the planes. Gives the picture's colours, which aren't clamped to 0..1 yet, and the frame's alpha.
    fn define_colours(&self, text: &mut Text) -> (Vec<String>, Option<String>) {
        let Self { format, picture, sets_alpha_aside } = self;
        for (index, extents) in format.pixels.planes(format.size).iter().enumerate() {
            text.input(&format!("plane{index}"), format.pixels.sample_type(), extents);
        }
        let mut samples: Vec<String> = format.pixels.components().into_iter().map(sample).collect();
        let alpha = samples.pop_if(|_| format.pixels.has_alpha).map(|it| normalise(&it, [0.0, format.pixels.white()]));
        let shade = |sample: &String| normalise(sample, format.luma_levels());
        let colours = match (format.pixels.is_rgb(), picture.colours()) {
            (true, 3) => samples.iter().map(shade).collect(),
            (true, _) => vec![luma(Matrix::Bt601, &Vec::from_iter(samples.iter().map(shade)))],
            (false, 3) if format.is_ycbcr() => {
                let [cb, cr] = [("cb", 1), ("cr", 2)].map(|(name, index)| {
                    let [neutral, span] = format.chroma_levels();
                    text.func(&format!("{name}_samples"), &normalise(&samples[index], [neutral, neutral + span]));
                    text.func(&format!("{name}_rows"), &Resampler::new(format, 1).up(&format!("{name}_samples")));
                    text.func(name, &Resampler::new(format, 0).up(&format!("{name}_rows")))
                });
                let ([red, green, blue], luma) = (format.matrix.weights(), shade(&samples[0]));
                let (by_cr, by_cb) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue));
                vec![
                    format!("{luma} + {by_cr:?} * {cr}"),
                    format!("{luma} - {:?} * {cr} - {:?} * {cb}", by_cr * red / green, by_cb * blue / green),
                    format!("{luma} + {by_cb:?} * {cb}"),
                ]
            }
            (false, count) => vec![shade(&samples[0]); count],
        };
        let cover = alpha.as_ref().filter(|_| !picture.has_alpha() && !sets_alpha_aside);
        let define = |(index, colour): (usize, String)| {
            let composite = cover.map(|alpha| format!("lerp(1.0, {colour}, {alpha})"));
            text.func(&format!("decoded{index}"), &composite.unwrap_or(colour))
        };
        (colours.into_iter().enumerate().map(define).collect(), alpha)
    }
}

impl Encoding {
    /// Whether the pipeline also takes the source's planes, and then the array that they gave.
    pub fn reads_source(&self) -> bool {
        self.unchanged_source().is_some() || self.alpha_source().is_some()
    }

    /// Its first input is the output's array, and its outputs are the planes.
    pub fn pipeline(&self) -> String {
        let (mut text, Self { picture, format, source }) = (Text::default(), self);
        text.input("picture", picture.ty, &picture.extents());
        let levels = picture.levels(source.map_or(*format, |source| source.format).pixels.white());
        let is_float = format.pixels.sample_type().is_float();
        let shade = |channel: usize| {
            let value = normalise(&format!("f32({})", element("picture", picture, channel)), levels);
            if is_float { value } else { format!("clamp({value}, 0.0, 1.0)") }
        };
        let mut colours: Vec<String> = (0..picture.colours()).map(shade).collect();
        let mut alpha = picture.has_alpha().then(|| shade(picture.colours()));
        if let Some(source) = source.filter(|_| self.reads_source()) {
            let (decoded, source_alpha) = source.define_colours(&mut text);
            text.input("given", source.picture.ty, &source.picture.extents());
            alpha = alpha.or(source_alpha.filter(|_| self.alpha_source().is_some()));
            if self.unchanged_source().is_some() {
                let is_equal =
                    |it| format!("{} == {}", element("picture", picture, it), element("given", &source.picture, it));
                let is_kept = text.func("is_kept", &Vec::from_iter((0..colours.len()).map(is_equal)).join(" && "));
                colours =
                    colours.iter().zip(decoded).map(|(new, old)| format!("select({is_kept}, {old}, {new})")).collect();
            }
        }
        let colours = colours.iter().enumerate().map(|(index, colour)| text.func(&format!("colour{index}"), colour));
        let colours: Vec<String> = colours.collect();
        let mut samples = self.define_samples(&mut text, &colours);
        let white = format.pixels.white();
        let alpha = format.pixels.has_alpha.then(|| alpha.unwrap_or("f32(1)".into()));
        samples.extend(alpha.map(|alpha| self.quantise(&alpha, [0.0, white], [0.0, white], None)));

        let components = format.pixels.components();
        for (plane, extents) in format.pixels.planes(format.size).iter().enumerate() {
            let mut lanes: Vec<_> = components.iter().zip(&samples).filter(|(it, _)| it.plane == plane).collect();
            lanes.sort_by_key(|(component, _)| component.lane);
            let lanes: Vec<String> = lanes.into_iter().map(|(_, sample)| sample.clone()).collect();
            text.output(&format!("out{plane}"), &["c", "x", "y"][3 - extents.len()..], &lanes, extents);
        }
        text.0
    }

    /// The samples of each component but alpha.
    fn define_samples(&self, text: &mut Text, colours: &[String]) -> Vec<String> {
        let format = &self.format;
        let shade = |value: &str| self.quantise(value, format.luma_levels(), format.luma_levels(), Some(0));
        if format.pixels.is_rgb() {
            return (0..3).map(|index| shade(&colours[index % colours.len()])).collect();
        }
        let luma = if let [grey] = colours { grey.clone() } else { text.func("luma", &luma(format.matrix, colours)) };
        let mut samples = vec![shade(&luma)];
        if format.pixels.is_grey() {
            return samples;
        }
        let [neutral, span] = format.chroma_levels();
        for (component, name, colour) in [(1, "blue", 2), (2, "red", 0)] {
            let chroma = match colours.get(colour).filter(|_| colours.len() == 3) {
                Some(primary) => {
                    let scale = 0.5 / (1.0 - format.matrix.weights()[colour]);
                    text.func(name, &format!("({primary} - {luma}) * {scale:?}"));
                    text.func(&format!("{name}_rows"), &Resampler::new(format, 1).down(name));
                    text.func(&format!("{name}_samples"), &Resampler::new(format, 0).down(&format!("{name}_rows")))
                }
                None => "f32(0)".into(),
            };
            let legal = [(neutral - span / 2.0).floor(), (neutral + span / 2.0).floor()];
            samples.push(self.quantise(&chroma, [neutral, neutral + span], legal, Some(component)));
        }
        samples
    }

    /// The sample for `value`, given those for 0 and 1. It is within the `legal` ones, unless the source's own sample of
    /// this component wasn't.
    fn quantise(&self, value: &str, [zero, one]: [f64; 2], legal: [f64; 2], component: Option<usize>) -> String {
        let ty = self.format.pixels.sample_type();
        if ty.is_float() {
            return value.into();
        }
        let [mut low, mut high] = legal.map(|level| format!("{level:?}"));
        let storage = |format: &StreamFormat| (format.pixels, format.range);
        let source = self.unchanged_source().filter(|source| storage(&source.format) == storage(&self.format));
        if let Some((source, component)) = source.zip(component) {
            let own = sample(source.format.pixels.components()[component]);
            (low, high) = (format!("min({low}, {own})"), format!("max({high}, {own})"));
        }
        format!("{ty}(clamp(({value}) * {:?} + {zero:?}, {low}, {high}) + 0.5)", one - zero)
    }

    /// The source, if its pixels can be told in the output. Those that the pipeline left alone then keep what the input
    /// lost by clamping and rounding: much of YCbCr lies outside RGB, above all along the edges of subsampled chroma.
    fn unchanged_source(&self) -> Option<&Decoding> {
        self.source.as_ref().filter(|Decoding { format, picture, .. }| {
            let look = |it: &Picture| (it.ty, it.size, it.colours(), it.levels(format.pixels.white()));
            let is_rgb = format.pixels.is_rgb() || self.format.pixels.is_rgb();
            !is_rgb && picture.ty != Type::Bool && look(picture) == look(&self.picture)
        })
    }

    fn alpha_source(&self) -> Option<&Decoding> {
        self.source.as_ref().filter(|source| source.sets_alpha_aside)
    }
}

impl Text {
    fn input(&mut self, name: &str, ty: Type, extents: &[usize]) {
        self.0 += &format!("input {name}: {ty}{extents:?}\n");
    }

    /// Gives the call of the new Func.
    fn func(&mut self, name: &str, value: &str) -> String {
        self.0 += &format!("{name}(x, y) = {value}\n");
        format!("{name}(x, y)")
    }

    /// The variable `c` chooses among the `channels`.
    fn output(&mut self, name: &str, variables: &[&str], channels: &[String], extents: &[usize]) {
        let value = if let [only] = channels { only.clone() } else { format!("mux(c, {})", channels.join(", ")) };
        self.0 += &format!("{name}({}) = {value}\noutput {name}{extents:?}\n", variables.join(", "));
    }
}

fn sample(Component { plane, lane }: Component) -> String {
    format!("f32(plane{plane}({}x, y))", lane.map_or(String::new(), |lane| format!("{lane}, ")))
}

fn element(name: &str, picture: &Picture, channel: usize) -> String {
    format!("{name}({})", picture.arrange(["x", "y"], &channel.to_string()).join(", "))
}

/// Maps `zero` to 0 and `one` to 1. The factor is rounded up, so that white reaches 1 and a cast doesn't truncate it.
fn normalise(value: &str, [zero, one]: [f64; 2]) -> String {
    let exact = 1.0 / (one - zero);
    let factor = if f64::from(exact as f32) < exact { (exact as f32).next_up() } else { exact as f32 };
    if [zero, one] == [0.0, 1.0] { value.into() } else { format!("(({value} - {zero:?}) * {:?})", f64::from(factor)) }
}

/// In this form a grey keeps its value exactly.
fn luma(matrix: Matrix, colours: &[String]) -> String {
    let ([by_red, _, by_blue], [red, green, blue]) = (matrix.weights(), [0, 1, 2].map(|index| &colours[index]));
    format!("{green} + {by_red:?} * ({red} - {green}) + {by_blue:?} * ({blue} - {green})")
}
