//! Conversions to and from `ndarray`. Its shapes list the outermost dimension first, so they are the extents reversed:
//! `[3, W, H]` has the shape `(H, W, 3)`.

use ndarray::{ArrayD, ArrayView, ArrayViewD, Dimension};

use super::{Array, ArrayError, Element};

fn reversed(dimensions: &[usize]) -> Vec<usize> {
    dimensions.iter().rev().copied().collect()
}

impl Array {
    /// A view of the elements, whose shape is the extents reversed.
    pub fn as_ndarray<T: Element>(&self) -> Result<ArrayViewD<'_, T>, ArrayError> {
        ArrayViewD::from_shape(reversed(&self.extents), self.as_slice()?).map_err(|_| self.too_large())
    }

    /// The elements, in a shape that is the extents reversed. It copies them when [`Self::into_vec`] does.
    pub fn into_ndarray<T: Element>(self) -> Result<ArrayD<T>, ArrayError> {
        let (shape, too_large) = (reversed(&self.extents), self.too_large());
        ArrayD::from_shape_vec(shape, self.into_vec()?).map_err(|_| too_large)
    }

    /// `ndarray` refuses a shape whose nonzero lengths overflow, even if it is empty.
    fn too_large(&self) -> ArrayError {
        ArrayError::TooLarge { ty: self.ty, extents: self.extents.clone() }
    }
}

/// Copies the elements, whatever their strides. The extents are the shape reversed.
impl<T: Element, D: Dimension> From<ArrayView<'_, T, D>> for Array {
    fn from(view: ArrayView<'_, T, D>) -> Self {
        let elements = view.as_slice().map_or_else(|| view.iter().copied().collect(), <[T]>::to_vec);
        Array::adopt(reversed(view.shape()), elements)
    }
}

/// The extents are the shape reversed. An array in standard layout is not copied.
impl<T: Element, D: Dimension> From<ndarray::Array<T, D>> for Array {
    fn from(array: ndarray::Array<T, D>) -> Self {
        if !array.is_standard_layout() {
            return array.view().into();
        }
        let (extents, len) = (reversed(array.shape()), array.len());
        // An array that was sliced in place still owns the elements on either side.
        let (mut elements, offset) = array.into_raw_vec_and_offset();
        elements.drain(..offset.unwrap_or(0));
        elements.truncate(len);
        Array::adopt(extents, elements)
    }
}
