//! NumPy's .npy files, whose shape is an array's extents reversed.

use std::ops::Range;

use half::f16;
use npyz::{DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use tintype_ir::arguments::{numpy_transpose, transposition};
use tintype_ir::array::Array;
use tintype_ir::{Extent, Port, Type};

use crate::error::FileError;
use crate::raster::samples::{self, Encoding};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The limit that NumPy has too.
const MAX_HEADER_BYTES: usize = 10_000;

type File<'a> = NpyFile<&'a [u8]>;

pub fn decode(bytes: &[u8], input: &Port) -> Result<Array, FileError> {
    check_header(bytes)?;
    let file = File::new(bytes)?;
    let extents = extents_of(&file)?;
    check_axes(&extents, input)?;
    let (order, ty) = (file.order(), held_type(&file).filter(|_| input.is_as_stored).unwrap_or(input.ty));
    let mut stored = Array::from_bytes(ty, extents, elements(file, ty)?).map_err(|_| too_large())?;
    if ty != input.ty {
        let encoding = Encoding { is_as_stored: true, ..Encoding::of(ty) };
        stored = samples::to_array(stored.bytes(), encoding, input.ty, stored.extents().into())?;
    }
    Ok(if order == Order::Fortran { from_fortran_order(&stored) } else { stored })
}

/// If a file holds an array for `input` just as memory does: its extents, and where its elements are.
pub fn find_elements(bytes: &[u8], input: &Port) -> Option<(Vec<usize>, Range<usize>)> {
    check_header(bytes).ok()?;
    let mut rest = bytes;
    let header = NpyHeader::from_reader(&mut rest).ok()?;
    let (file, start) = (File::with_header(header, rest), bytes.len() - rest.len());
    let extents = extents_of(&file).ok().filter(|extents| check_axes(extents, input).is_ok())?;
    let length = extents.iter().try_fold(input.ty.bytes(), |length, &extent| length.checked_mul(extent))?;
    let is_plain = input.ty != Type::Bool && file.order() == Order::C && file.dtype() == dtype(input.ty).ok()?;
    (is_plain && length <= rest.len()).then(|| (extents, start..start + length))
}

/// The type that holds the file's values as they are.
pub fn stored_type(bytes: &[u8]) -> Result<Option<Type>, FileError> {
    check_header(bytes)?;
    Ok(held_type(&File::new(bytes)?))
}

fn held_type(file: &File<'_>) -> Option<Type> {
    Type::from_name(&type_name(&file.dtype()))
}

/// `start` need only reach the end of the header.
pub fn extents(start: &[u8]) -> Result<Vec<usize>, FileError> {
    check_header(start)?;
    extents_of(&File::new(start)?)
}

fn extents_of(file: &File<'_>) -> Result<Vec<usize>, FileError> {
    file.shape().iter().rev().map(|&extent| usize::try_from(extent).map_err(|_| too_large())).collect()
}

fn too_large() -> FileError {
    FileError::Invalid("its shape is too large".into())
}

pub fn encode(array: &Array) -> Result<Vec<u8>, FileError> {
    let mut bytes = header(array)?;
    bytes.extend_from_slice(array.bytes());
    Ok(bytes)
}

/// All that comes before the array's own bytes.
pub fn header(array: &Array) -> Result<Vec<u8>, FileError> {
    let shape: Vec<_> = array.extents().iter().rev().map(|&extent| extent as u64).collect();
    let options = WriteOptions::new_header_only().dtype(dtype(array.ty())?).shape(&shape);
    Ok(options.writer(Vec::new()).write_header_only()?)
}

fn dtype(ty: Type) -> Result<DType, FileError> {
    let code = match ty {
        Type::Bool => "|b1",
        Type::U8 => "|u1",
        Type::I8 => "|i1",
        Type::U16 => "<u2",
        Type::I16 => "<i2",
        Type::U32 => "<u4",
        Type::I32 => "<i4",
        Type::F16 => "<f2",
        Type::F32 => "<f4",
        Type::F64 => "<f8",
        Type::U64 => "<u8",
        Type::I64 => "<i8",
    };
    Ok(DType::Plain(code.parse()?))
}

/// npyz trusts a header: it allocates the length that is claimed, multiplies the shape unchecked, and takes
/// exponential time over nested brackets.
fn check_header(bytes: &[u8]) -> Result<(), FileError> {
    let header = match bytes[MAGIC.len()..] {
        [1, _, a, b, ref rest @ ..] => rest.get(..u16::from_le_bytes([a, b]).into()),
        [_, _, a, b, c, d, ref rest @ ..] => rest.get(..u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    };
    let header = String::from_utf8_lossy(header.ok_or_else(FileError::truncated)?);
    if header.len() > MAX_HEADER_BYTES || header.matches(['(', '[', '{']).count() > 2 {
        return Err(FileError::Invalid("it is not a plain array of numbers".into()));
    }
    let shape = header.split(['(', '[', ')', ']']).nth(1).unwrap_or_default();
    let mut extents = shape.split(',').map(str::trim).filter(|extent| !extent.is_empty());
    match extents.try_fold(1, |count: i64, extent| count.checked_mul(extent.parse::<i32>().ok()?.max(1).into())) {
        Some(_) => Ok(()),
        None => Err(FileError::Invalid(format!("no array can have its shape, ({})", shape.trim()))),
    }
}

/// Explains a shape whose axes are in another order than the input's.
fn check_axes(extents: &[usize], input: &Port) -> Result<(), FileError> {
    let fixed = |extent: &Extent| if let Extent::Number(number) = *extent { Some(number) } else { None };
    let Some(sources) = transposition(&Vec::from_iter(input.extents.iter().map(fixed)), extents) else { return Ok(()) };
    let mut rearranged = input.clone();
    sources.iter().zip(&input.extents).for_each(|(&source, extent)| rearranged.extents[source] = extent.clone());
    let shape = Vec::from_iter(extents.iter().rev().map(usize::to_string)).join(", ");
    Err(FileError::mismatch(
        format!("its NumPy shape ({shape}) is the extents {extents:?}, and the input is {input}"),
        format!("declare the input as `{rearranged}`, or save the array as `{}`", numpy_transpose(&sources)),
    ))
}

/// The elements as little-endian values of `ty`, in the file's order.
fn elements(file: File<'_>, ty: Type) -> Result<Vec<u8>, FileError> {
    let held = type_name(&file.dtype());
    match (held.as_str(), ty) {
        ("bool", Type::Bool) => convert(file, |value: bool| Ok([value.into()])),
        ("u8", Type::U8) => convert(file, |value: u8| Ok(value.to_le_bytes())),
        ("i8", Type::I8) => convert(file, |value: i8| Ok(value.to_le_bytes())),
        ("u16", Type::U16) => convert(file, |value: u16| Ok(value.to_le_bytes())),
        ("i16", Type::I16) => convert(file, |value: i16| Ok(value.to_le_bytes())),
        ("u32", Type::U32) => convert(file, |value: u32| Ok(value.to_le_bytes())),
        ("i32", Type::I32) => convert(file, |value: i32| Ok(value.to_le_bytes())),
        ("u64", Type::U64) => convert(file, |value: u64| Ok(value.to_le_bytes())),
        ("i64", Type::I64) => convert(file, |value: i64| Ok(value.to_le_bytes())),
        ("f16", Type::F16) => convert(file, |value: f16| Ok(value.to_le_bytes())),
        ("f32", Type::F32) => convert(file, |value: f32| Ok(value.to_le_bytes())),
        ("f32", Type::F64) => convert(file, |value: f32| Ok(f64::from(value).to_le_bytes())),
        ("f64", Type::F64) => convert(file, |value: f64| Ok(value.to_le_bytes())),
        ("f64", Type::F32) => convert(file, |value: f64| Ok((value as f32).to_le_bytes())),
        ("i64", Type::I32) => convert(file, |value: i64| {
            let out_of_range = |_| FileError::Invalid(format!("it holds the i64 {value}, which doesn't fit in i32"));
            i32::try_from(value).map(i32::to_le_bytes).map_err(out_of_range)
        }),
        _ => {
            let cause = format!("it holds {held} values, and the input is declared as {ty}");
            Err(FileError::mismatch(cause, "convert the data with NumPy's `astype`, or change the declared type"))
        }
    }
}

fn convert<T: Deserialize, const N: usize>(
    file: File<'_>,
    to_bytes: impl Fn(T) -> Result<[u8; N], FileError>,
) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    for value in file.data()? {
        let value = value.map_err(|error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => FileError::truncated(),
            _ => error.into(),
        })?;
        bytes.extend_from_slice(&to_bytes(value)?);
    }
    // Growing may have reserved twice the size, which counts against a limit on memory.
    bytes.shrink_to_fit();
    Ok(bytes)
}

/// As the language would name the type, or else as NumPy does.
fn type_name(dtype: &DType) -> String {
    let DType::Plain(plain) = dtype else { return dtype.descr() };
    match plain.type_char() {
        TypeChar::Bool => "bool".into(),
        kind @ (TypeChar::Int | TypeChar::Uint | TypeChar::Float) => {
            format!("{}{}", kind.to_str(), plain.size_field() * 8)
        }
        _ => dtype.descr(),
    }
}

/// Reorders an array whose bytes have its last dimension innermost.
fn from_fortran_order(stored: &Array) -> Array {
    Array::from_fn(stored.ty(), stored.extents().to_vec(), |index| {
        let peel = |(rest, offset), &extent| (rest / extent, offset * extent + rest % extent);
        stored.get(stored.extents().iter().fold((index, 0), peel).1)
    })
}
