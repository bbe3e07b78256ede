//! The picture of a run: slices of the pressure amplitude through the focus.

mod labels;
mod slice;

use std::array::from_fn;
use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub use self::labels::{AXES, in_unit, number, ticks};
pub use self::slice::Slice;

type Canvas<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, Box<dyn Error>>;

const FONT: &str = "sonofem";
const INK: RGBColor = RGBColor(40, 44, 52);
const OUTSIDE: RGBColor = RGBColor(205, 207, 211);
/// The colours end at this multiple of the focal amplitude, or a standing wave at the bone would leave the focus dim.
const HEADROOM: f64 = 1.25;

// Lengths in pixels.
/// The room for all slices together, without their labels.
const ROOM: [f64; 2] = [1260.0, 620.0];
/// A side that would be shorter than this is stretched to it.
const SHORTEST_SIDE: i32 = 130;
const TOP: i32 = 104;
const BOTTOM: i32 = 78;
/// The space to the left of each slice.
const GUTTER: i32 = 104;
const BAR: Size = [22, 260];
const BAR_COLUMN: i32 = 160;

type Size = [i32; 2];

/// A PNG file of one to three slices side by side, to one scale and with one colour bar.
pub fn focus_png(slices: &[Slice], title: &str) -> Result<Vec<u8>, String> {
    render(slices, title).map_err(|error| format!("cannot draw the picture: {error}"))
}

/// The amplitude at which the colours end, and the largest that the slices show.
pub fn colour_scale(slices: &[Slice]) -> [f64; 2] {
    let peak = slices.iter().flat_map(|slice| (0..slice.amplitude.len()).map(|i| slice.shown(i))).fold(0.0, f64::max);
    let focus = slices.iter().filter_map(|slice| slice.sample(slice.focus_fractions()?)).fold(0.0, |a, b| b.1.max(a));
    [[peak.min(HEADROOM * focus), peak].into_iter().find(|&top| top > 0.0).unwrap_or(1.0), peak]
}

fn render(slices: &[Slice], title: &str) -> Drawn<Vec<u8>> {
    if !(1..=3).contains(&slices.len()) {
        return Err(format!("it takes one to three slices, not {}", slices.len()).into());
    }
    slices.iter().try_for_each(Slice::check)?;
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).map_err(|_| "bad font")?;

    let widths: f64 = slices.iter().map(|slice| slice.extent(0)).sum();
    let tallest = slices.iter().map(|slice| slice.extent(1)).fold(0.0, f64::max);
    let scale = (ROOM[0] / widths).min(ROOM[1] / tallest);
    let true_size = |slice: &Slice| -> Size { from_fn(|d| (slice.extent(d) * scale).round() as i32) };
    let sizes: Vec<_> = slices.iter().map(|slice| true_size(slice).map(|side| side.max(SHORTEST_SIDE))).collect();
    let row =
        [sizes.iter().map(|size| GUTTER + size[0]).sum(), sizes.iter().map(|size| size[1]).fold(BAR[1], i32::max)];
    let heading = text(25, HPos::Left, VPos::Center);
    let title_width = heading.font.box_size(title)?.0 as i32;
    let [width, height] =
        [(row[0] + BAR_COLUMN).max(title_width + 2 * GUTTER), TOP + row[1] + BOTTOM].map(|n| n as u32);

    let [top, peak] = colour_scale(slices);
    let mut pixels = vec![u8::MAX; 3 * (width * height) as usize];
    {
        let canvas = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        canvas.draw_text(title, &heading, (GUTTER, 38))?;
        let mut left = 0;
        for (slice, &size) in slices.iter().zip(&sizes) {
            let panel = Panel { canvas: &canvas, corner: [left + GUTTER, TOP + (row[1] - size[1]) / 2], size };
            let distorted = (slice.extent(0) * size[1] as f64 / (slice.extent(1) * size[0] as f64) - 1.0).abs() > 0.05;
            panel.slice(slice, top)?;
            panel.caption(&(slice.plane(slices) + if distorted { ", stretched" } else { "" }))?;
            left += GUTTER + size[0];
        }
        Panel { canvas: &canvas, corner: [left + 40, TOP], size: [BAR[0], row[1]] }.colour_bar(top, peak)?;
    }

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}

/// A framed rectangle of the picture. Its methods count pixels from its top left corner.
struct Panel<'a, 'b> {
    canvas: &'a Canvas<'b>,
    corner: Size,
    size: Size,
}

impl Panel<'_, '_> {
    /// Draws a slice whose colours end at the amplitude `top`.
    fn slice(&self, slice: &Slice, top: f64) -> Drawn {
        let [width, height] = self.size;
        let fractions = |x: i32, y: i32| [(x as f64 + 0.5) / width as f64, 1.0 - (y as f64 + 0.5) / height as f64];
        let samples: Vec<_> = (0..width * height).map(|i| slice.sample(fractions(i % width, i / width))).collect();
        let at = |x: i32, y: i32| samples[(y.max(0) * width + x.max(0)) as usize];
        let palette: [_; 1024] = from_fn(|i| colour(i as f64 / 1023.0));
        self.fill(|x, y| {
            let Some((material, amplitude)) = at(x, y) else { return OUTSIDE };
            let level = (amplitude / top).min(1.0);
            let RGBColor(r, g, b) = palette[(level * 1023.0) as usize];
            let border = [at(x - 1, y), at(x, y - 1)].iter().flatten().any(|other| other.0 != material);
            let line = if level < 0.65 { 170 } else { 0 };
            let [r, g, b] = [r, g, b].map(|channel| if border { channel / 3 + line } else { channel });
            RGBColor(r, g, b)
        })?;

        let [x, y] = from_fn(|d| move |mm: f64| self.pixel(d, mm, [slice.min[d] * 1e3, slice.max[d] * 1e3]));
        for (mm, label) in ticks(slice.min[0] * 1e3, slice.max[0] * 1e3, width / 56) {
            self.block([x(mm), height], [x(mm), height + 5], INK)?;
            self.write(&label, text(16, HPos::Center, VPos::Center), [x(mm), height + 21])?;
        }
        for (mm, label) in ticks(slice.min[1] * 1e3, slice.max[1] * 1e3, height / 48) {
            self.block([-6, y(mm)], [-1, y(mm)], INK)?;
            self.write(&label, text(16, HPos::Right, VPos::Center), [-11, y(mm) + 1])?;
        }
        let [across, up] = slice.axes.map(|axis| format!("{} (mm)", AXES[axis]));
        self.write(&across, text(18, HPos::Center, VPos::Center), [width / 2, height + 48])?;
        self.write(&up, upright(18), [-62, height / 2])?;

        if slice.focus_fractions().is_some() {
            self.marker([x(slice.focus[0] * 1e3), y(slice.focus[1] * 1e3)])?;
        }
        Ok(())
    }

    /// Cross-hairs that leave the focus itself in view. Their dark edge shows on the brightest colours.
    fn marker(&self, [x, y]: Size) -> Drawn {
        for (edge, colour) in [(1, INK), (0, WHITE)] {
            for (from, to) in [(-15, -6), (6, 15)] {
                self.block([x + from - edge, y - edge], [x + to + edge, y + edge], colour)?;
                self.block([x - edge, y + from - edge], [x + edge, y + to + edge], colour)?;
            }
        }
        Ok(())
    }

    /// Draws the colours up to `top`, and notes the `peak` if it is off the scale.
    fn colour_bar(&self, top: f64, peak: f64) -> Drawn {
        let [width, height] = self.size;
        if peak > top {
            let (unit, peak) = in_unit(peak);
            self.caption(&format!("max {} {unit}", number(peak, 2 - peak.log10().floor() as i32)))?;
        }
        let (unit, top) = in_unit(top);
        self.fill(|_, y| colour(1.0 - y as f64 / (height - 1) as f64))?;
        for (value, label) in ticks(0.0, top, height / 48) {
            let y = self.pixel(1, value, [0.0, top]);
            self.block([width, y], [width + 5, y], INK)?;
            self.write(&label, text(16, HPos::Left, VPos::Center), [width + 11, y + 1])?;
        }
        self.write(&format!("Pressure amplitude ({unit})"), upright(18), [width + 70, height / 2])
    }

    fn caption(&self, caption: &str) -> Drawn {
        self.write(caption, text(17, HPos::Center, VPos::Center), [self.size[0] / 2, -20])
    }

    /// The pixel of `value` on side `d`, which spans `low` to `high`.
    fn pixel(&self, d: usize, value: f64, [low, high]: [f64; 2]) -> i32 {
        let fraction = if high > low { (value - low) / (high - low) } else { 0.5 };
        ((if d == 0 { fraction } else { 1.0 - fraction }) * (self.size[d] - 1) as f64).round() as i32
    }

    /// Draws the frame, and gives each pixel in it a colour.
    fn fill(&self, colour: impl Fn(i32, i32) -> RGBColor) -> Drawn {
        let [width, height] = self.size;
        let channels = |RGBColor(r, g, b)| [r, g, b];
        let pixels = (0..width * height).flat_map(|i| channels(colour(i % width, i / width))).collect();
        let image = BitMapElement::with_owned_buffer(self.place([0, 0]), (width as u32, height as u32), pixels);
        self.block([-1, -1], self.size, INK)?;
        Ok(self.canvas.draw(&image.ok_or("too few pixels")?)?)
    }

    /// Fills a rectangle, both corners included.
    fn block(&self, first: Size, last: Size, colour: RGBColor) -> Drawn {
        let corners = [self.place(first), self.place(last.map(|n| n + 1))];
        Ok(self.canvas.draw(&Rectangle::new(corners, colour.filled()))?)
    }

    fn write(&self, words: &str, style: TextStyle, at: Size) -> Drawn {
        Ok(self.canvas.draw_text(words, &style, self.place(at))?)
    }

    fn place(&self, [x, y]: Size) -> (i32, i32) {
        (self.corner[0] + x, self.corner[1] + y)
    }
}

fn text(size: i32, across: HPos, up: VPos) -> TextStyle<'static> {
    (FONT, size).into_font().color(&INK).pos(Pos::new(across, up))
}

/// Centred text that reads upwards.
fn upright(size: i32) -> TextStyle<'static> {
    text(size, HPos::Center, VPos::Center).transform(FontTransform::Rotate270)
}

/// The colour at a fraction of the way up the scale.
pub fn colour(fraction: f64) -> RGBColor {
    let colorous::Color { r, g, b } = colorous::INFERNO.eval_continuous(fraction);
    RGBColor(r, g, b)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A slice from the origin, whose `point` gives the amplitude and the material for a column and a row.
    fn slice(max: [f64; 2], shape: [usize; 2], point: impl Fn(usize, usize) -> (f32, Option<u16>)) -> Slice {
        let (amplitude, material) = (0..shape[0] * shape[1]).map(|i| point(i % shape[0], i / shape[0])).unzip();
        Slice {
            axes: [0, 2],
            min: [0.0; 2],
            max,
            shape,
            amplitude,
            material,
            admittance: Vec::new(),
            focus: max.map(|x| x / 2.0),
        }
    }

    /// The size of the picture, and the colour at a place in its first slice.
    fn decode(slices: &[Slice]) -> (Size, impl Fn(i32, i32) -> RGBColor + use<>) {
        let file = std::io::Cursor::new(focus_png(slices, "A title").unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        ([frame.width as i32, frame.height as i32], move |x, y| {
            let i = (TOP + y) as usize * frame.line_size + 3 * (GUTTER + x) as usize;
            RGBColor(pixels[i], pixels[i + 1], pixels[i + 2])
        })
    }

    #[test]
    fn shows_the_field_the_outside_the_borders_and_the_focus() {
        // The peak is at the top, the right edge is outside, and the material changes a quarter of the way up.
        let point = |i, j| (if j > 15 { 3e5 } else { 0.0 }, (i < 9).then_some(u16::from(j < 5)));
        let (size, pixel) = decode(&[slice([0.01, 0.02], [11, 21], point)]);
        assert_eq!(size, [GUTTER + 310 + BAR_COLUMN, TOP + 620 + BOTTOM]);
        assert_eq!([pixel(50, 0), pixel(50, 619), pixel(309, 20)], [colour(1.0), colour(0.0), OUTSIDE]);
        assert_eq!((160..620).filter(|&y| pixel(50, y) != colour(0.0)).count(), 1);
        assert_eq!([pixel(155, 310), pixel(165, 310)], [colour(0.0), WHITE]);
    }

    #[test]
    fn a_hot_spot_does_not_dim_the_focus() {
        let (_, pixel) = decode(&[slice([0.01, 0.02], [11, 21], |_, j| (if j < 3 { 9e6 } else { 1e5 }, Some(0)))]);
        assert_eq!([pixel(50, 100), pixel(50, 619)], [colour((1023.0 / HEADROOM).floor() / 1023.0), colour(1.0)]);
    }

    #[test]
    fn interpolates_between_the_points_inside_the_domain() {
        let plane = slice([1.0; 2], [2, 2], |i, j| ((i + 2 * j) as f32, Some(0)));
        assert_eq!(plane.sample([0.25, 0.5]), Some((0, 1.25)));
        let edge = slice([1.0; 2], [2, 2], |i, _| if i == 0 { (8.0, Some(3)) } else { (f32::NAN, None) });
        assert_eq!([edge.sample([0.25, 0.5]), edge.sample([0.75, 0.5])], [Some((3, 8.0)), None]);
    }

    #[test]
    fn thin_and_empty_fields_stay_readable() {
        for value in [0.0, f32::NAN, f32::INFINITY] {
            for (max, shape) in [([0.001, 0.024], [3, 49]), ([0.0, 0.024], [1, 49]), ([0.0; 2], [1, 1])] {
                let (size, pixel) = decode(&[slice(max, shape, |_, _| (value, Some(0)))]);
                assert_eq!(size[0], GUTTER + SHORTEST_SIDE + BAR_COLUMN);
                assert_eq!(pixel(SHORTEST_SIDE - 1, 100), colour(0.0));
            }
        }
    }

    #[test]
    fn faulty_slices_are_refused() {
        let good = slice([1.0; 2], [2, 2], |_, _| (1.0, Some(0)));
        let refusal = |slice: Slice| focus_png(&[slice], "").unwrap_err();
        assert!(focus_png(&[], "").unwrap_err().contains("not 0"));
        assert!(refusal(Slice { shape: [2, 3], ..good.clone() }).contains("4 amplitudes"));
        assert!(refusal(Slice { axes: [1, 3], ..good.clone() }).contains("span no plane"));
        assert!(refusal(Slice { max: [f64::NAN, 1.0], ..good }).contains("cannot reach"));
    }
}
