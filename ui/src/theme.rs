//! Colours, type and spacing. The theme follows the system's, light or dark.

use egui::style::{HandleShape, Selection};
use egui::{
    Color32, Context, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Margin, Shadow, Stroke, Style,
    TextStyle, Theme, Ui, vec2,
};
use tintype_ide::Highlight;
use tintype_runtime::Severity;

pub struct Palette {
    /// Behind text and controls.
    pub surface: Color32,
    /// Behind the picture.
    pub backdrop: Color32,
    /// Menus, cards and whatever else floats.
    pub raised: Color32,
    /// Under the pointer, and behind a marked row.
    pub hover: Color32,
    pub line: Color32,
    /// Slider rails and other resting controls.
    pub control: Color32,
    pub text: Color32,
    pub muted: Color32,
    pub faint: Color32,
    pub accent: Color32,
    pub good: Color32,
    pub warning: Color32,
    pub error: Color32,
    pub types: Color32,
    pub literals: Color32,
    pub calls: Color32,
    /// For telling kernels, Funcs or curves apart.
    pub series: [Color32; 6],
}

const fn rgb(hex: u32) -> Color32 {
    let [_, red, green, blue] = hex.to_be_bytes();
    Color32::from_rgb(red, green, blue)
}

const LIGHT: Palette = Palette {
    surface: rgb(0xfdfcfa),
    backdrop: rgb(0xf1eee9),
    raised: rgb(0xffffff),
    hover: Color32::from_rgba_premultiplied(4, 3, 1, 15),
    line: rgb(0xe3dfd8),
    control: rgb(0xe6e2db),
    text: rgb(0x2a2724),
    muted: rgb(0x6f6961),
    faint: rgb(0xa8a197),
    accent: rgb(0xb3601f),
    good: rgb(0x4c8a4f),
    warning: rgb(0x9c7000),
    error: rgb(0xc43d36),
    types: rgb(0x7a55a8),
    literals: rgb(0x3d7a48),
    calls: rgb(0x28658f),
    series: [rgb(0x2f77ad), rgb(0xc9702a), rgb(0x3f8f5a), rgb(0x8a5cc0), rgb(0xc2487a), rgb(0x1f9096)],
};

const DARK: Palette = Palette {
    surface: rgb(0x1c1b1a),
    backdrop: rgb(0x131212),
    raised: rgb(0x262423),
    hover: Color32::from_rgba_premultiplied(16, 15, 14, 16),
    line: rgb(0x32302d),
    control: rgb(0x3d3a36),
    text: rgb(0xe6e1d9),
    muted: rgb(0x9c958b),
    faint: rgb(0x66615a),
    accent: rgb(0xe3a265),
    good: rgb(0x86bb87),
    warning: rgb(0xe0c068),
    error: rgb(0xf2837b),
    types: rgb(0xc3a9e4),
    literals: rgb(0xa5c99b),
    calls: rgb(0x8fbfdc),
    series: [rgb(0x74b3e0), rgb(0xe8a767), rgb(0x86c795), rgb(0xbfa0e8), rgb(0xea8fb2), rgb(0x66c7c9)],
};

impl Palette {
    pub fn of(ui: &Ui) -> &'static Palette {
        Self::for_mode(ui.visuals().dark_mode)
    }

    pub fn for_mode(is_dark: bool) -> &'static Palette {
        if is_dark { &DARK } else { &LIGHT }
    }

    pub fn severity(&self, severity: Severity) -> Color32 {
        match severity {
            Severity::Error => self.error,
            Severity::Warning => self.warning,
        }
    }

    pub fn highlight(&self, highlight: Highlight) -> Color32 {
        match highlight {
            Highlight::Plain => self.text,
            Highlight::Comment => self.muted,
            Highlight::Keyword => self.accent,
            Highlight::Type => self.types,
            Highlight::Literal => self.literals,
            Highlight::Call => self.calls,
        }
    }
}

/// The space between a panel's edge and its contents.
pub const MARGIN: i8 = 16;
/// For a mouse. [`control_height`] has the height in use.
pub const CONTROL_HEIGHT: f32 = 26.0;
const TOUCH_CONTROL_HEIGHT: f32 = 36.0;
pub const RADIUS: u8 = 6;

pub const SHADOW: Shadow = Shadow { offset: [0, 4], blur: 20, spread: 0, color: Color32::from_black_alpha(36) };

const SEMIBOLD: &str = "semibold";

pub fn semibold(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name(SEMIBOLD.into()))
}

pub fn install(context: &Context) {
    context.set_fonts(fonts());
    for (theme, palette) in [(Theme::Light, &LIGHT), (Theme::Dark, &DARK)] {
        context.style_mut_of(theme, |style| {
            set_metrics(style);
            set_colours(style, palette);
        });
    }
}

/// Makes the controls large enough for fingers. Call it after [`install`].
pub fn enlarge_for_touch(context: &Context) {
    context.all_styles_mut(|style| {
        style.spacing.interact_size.y = TOUCH_CONTROL_HEIGHT;
        style.spacing.button_padding.x = 13.0;
        // A near miss goes to the nearest control.
        style.interaction.interact_radius = 8.0;
    });
}

pub fn control_height(context: &Context) -> f32 {
    context.global_style().spacing.interact_size.y
}

pub fn is_enlarged_for_touch(context: &Context) -> bool {
    control_height(context) > CONTROL_HEIGHT
}

fn fonts() -> FontDefinitions {
    let faces: [(FontFamily, &[u8]); 3] = [
        (FontFamily::Proportional, include_bytes!("../fonts/Inter-Regular.otf")),
        (FontFamily::Name(SEMIBOLD.into()), include_bytes!("../fonts/Inter-SemiBold.otf")),
        (FontFamily::Monospace, include_bytes!("../fonts/JetBrainsMono-Regular.ttf")),
    ];
    let mut fonts = FontDefinitions::empty();
    for (family, bytes) in faces {
        fonts.font_data.insert(family.to_string(), FontData::from_static(bytes).into());
        fonts.families.insert(family.clone(), vec![family.to_string()]);
    }
    fonts
}

fn set_metrics(style: &mut Style) {
    style.text_styles = [
        (TextStyle::Small, FontId::proportional(12.0)),
        (TextStyle::Body, FontId::proportional(13.0)),
        (TextStyle::Button, FontId::proportional(13.0)),
        (TextStyle::Heading, semibold(12.0)),
        (TextStyle::Monospace, FontId::monospace(13.0)),
    ]
    .into();
    style.spacing.item_spacing = vec2(8.0, 6.0);
    style.spacing.button_padding = vec2(10.0, 3.0);
    style.spacing.interact_size = vec2(40.0, CONTROL_HEIGHT);
    style.spacing.slider_rail_height = 4.0;
    style.spacing.icon_width = 16.0;
    style.spacing.menu_margin = Margin::same(8);
    style.spacing.tooltip_width = 380.0;
    style.interaction.selectable_labels = false;
    style.visuals.menu_corner_radius = CornerRadius::same(RADIUS + 3);
    style.visuals.window_corner_radius = CornerRadius::same(RADIUS + 3);
    style.spacing.scroll.foreground_color = false;
    style.visuals.handle_shape = HandleShape::Circle;
    style.visuals.slider_trailing_fill = true;
    // A blinking cursor would keep an idle page repainting.
    style.visuals.text_cursor.blink = false;
}

fn set_colours(style: &mut Style, palette: &Palette) {
    let visuals = &mut style.visuals;
    visuals.panel_fill = palette.surface;
    visuals.window_fill = palette.raised;
    visuals.faint_bg_color = palette.hover;
    visuals.hyperlink_color = palette.accent;
    visuals.warn_fg_color = palette.warning;
    visuals.error_fg_color = palette.error;
    visuals.extreme_bg_color = palette.backdrop;
    visuals.window_stroke = Stroke::new(1.0, palette.line);
    visuals.popup_shadow = SHADOW;
    visuals.weak_text_color = Some(palette.muted);
    visuals.text_cursor.stroke = Stroke::new(2.0, palette.accent);
    visuals.selection =
        Selection { bg_fill: palette.accent.gamma_multiply(0.28), stroke: Stroke::new(1.0, palette.text) };

    let widgets = &mut visuals.widgets;
    widgets.noninteractive.bg_stroke = Stroke::new(1.0, palette.line);
    widgets.noninteractive.fg_stroke = Stroke::new(1.0, palette.text);
    for (widget, fill, outline) in [
        (&mut widgets.inactive, palette.raised, palette.control),
        (&mut widgets.hovered, palette.hover, palette.faint),
        (&mut widgets.active, palette.control, palette.accent),
        (&mut widgets.open, palette.control, palette.faint),
    ] {
        widget.bg_fill = palette.control;
        widget.weak_bg_fill = fill;
        widget.bg_stroke = Stroke::new(1.0, outline);
        widget.fg_stroke = Stroke::new(1.0, palette.text);
        widget.corner_radius = CornerRadius::same(RADIUS);
        widget.expansion = 0.0;
    }
}
