//! The columns of a frame, which come as Arrow streams or as NumPy arrays.

use std::sync::Arc;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::types::{
    DurationMicrosecondType, DurationNanosecondType, Float32Type, Float64Type, Int64Type,
    TimestampMicrosecondType, TimestampNanosecondType, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, RecordBatch, RecordBatchReader,
};
use arrow_schema::{ArrowError, Schema};
use numpy::Element;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyCapsule;
use widest::Warning;
use widest::data::Column;
use widest_formats::arrow::ArrowColumns;

use crate::arrays::copy;

/// The named tuple `GivenColumn` of `_workflow/columns.py`, which describes the fields.
#[derive(FromPyObject)]
pub(crate) struct GivenColumn<'py> {
    name: Option<String>,
    kind: String,
    values: Bound<'py, PyAny>,
    missing: Bound<'py, PyAny>,
    categorical: bool,
    is_index: bool,
}

impl GivenColumn<'_> {
    /// Its columns: several for a struct or a whole frame, and none for a type that is left out.
    pub(crate) fn read(self, warnings: &mut Vec<Warning>) -> PyResult<Vec<Column>> {
        let name = self.name.as_deref().unwrap_or_default();
        let columns = match self.kind.as_str() {
            "strings" => vec![Column::strings(name, self.texts()?)],
            "quoted" => vec![Column::text(name, self.texts()?).into_strings_unless_numbers()],
            "mixed" => vec![Column::text(name, self.texts()?)],
            "arrow" => {
                let stream = stream(&self.values)?;
                let schema = stream.schema();
                let batches = stream.collect::<Result<_, _>>().map_err(unreadable)?;
                self.convert(&schema, batches, warnings)?
            }
            _ => {
                let batch =
                    RecordBatch::try_from_iter([(name, self.array()?)]).map_err(unreadable)?;
                self.convert(&batch.schema(), vec![batch], warnings)?
            }
        };
        let marked = |column: Column| match (self.is_index, self.categorical) {
            (true, _) => column.into_index(),
            (_, true) => column.into_categorical(),
            _ => column,
        };
        Ok(columns.into_iter().map(marked).collect())
    }

    fn texts(&self) -> PyResult<Vec<Option<PyBackedStr>>> {
        self.values.extract()
    }

    fn array(&self) -> PyResult<ArrayRef> {
        match self.kind.as_str() {
            "bool" => Ok(Arc::new(BooleanArray::new(
                copy::<bool>(&self.values)?.into(),
                self.validity()?.map(Into::into),
            ))),
            "float32" => self.primitive::<Float32Type>(),
            "float64" => self.primitive::<Float64Type>(),
            "int64" => self.primitive::<Int64Type>(),
            "uint64" => self.primitive::<UInt64Type>(),
            "datetime64[us]" => self.primitive::<TimestampMicrosecondType>(),
            "datetime64[ns]" => self.primitive::<TimestampNanosecondType>(),
            "timedelta64[us]" => self.primitive::<DurationMicrosecondType>(),
            "timedelta64[ns]" => self.primitive::<DurationNanosecondType>(),
            other => Err(PyValueError::new_err(format!("a column cannot be of the kind {other}"))),
        }
    }

    fn primitive<T: ArrowPrimitiveType<Native: Element>>(&self) -> PyResult<ArrayRef> {
        let values = copy::<T::Native>(&self.values)?;
        let array = PrimitiveArray::<T>::try_new(values.into(), self.validity()?.map(Into::into));
        Ok(Arc::new(array.map_err(unreadable)?))
    }

    /// Whether each row has a value, unless all have.
    fn validity(&self) -> PyResult<Option<Vec<bool>>> {
        let missing = (!self.missing.is_none()).then(|| copy::<bool>(&self.missing)).transpose()?;
        Ok(missing.map(|missing| missing.into_iter().map(|is_missing| !is_missing).collect()))
    }

    fn convert(
        &self,
        schema: &Schema,
        batches: Vec<RecordBatch>,
        warnings: &mut Vec<Warning>,
    ) -> PyResult<Vec<Column>> {
        let schema = Arc::new(match (&self.name, &schema.fields()[..]) {
            (Some(name), [field]) => Schema::new(vec![field.as_ref().clone().with_name(name)]),
            _ => schema.clone(),
        });
        let mut columns = ArrowColumns::new(&schema);
        columns.reserve(batches.iter().map(RecordBatch::num_rows).sum());
        let append = |batch: &RecordBatch| {
            let batch = RecordBatch::try_new(schema.clone(), batch.columns().to_vec());
            batch.map(|batch| columns.append(&batch))
        };
        self.values.py().detach(|| batches.iter().try_for_each(append)).map_err(unreadable)?;
        warnings.extend(columns.warnings());
        Ok(columns.take())
    }
}

/// The record batches of an object that has the Arrow PyCapsule interface.
#[expect(unsafe_code)]
fn stream(frame: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: the interface says that a capsule of this name holds an `ArrowArrayStream`, and the
    // capsule outlives the call. That moves the stream out, and leaves one marked as released.
    unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) }.map_err(unreadable)
}

fn unreadable(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("the frame cannot be read ({error})"))
}
