//! Reading a safetensors file, a few rows at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use ndarray::Array2;
use safetensors::tensor::{Dtype, Metadata, TensorInfo};

/// The word table of a multilingual model is 384 MB, so tensors are read this many rows at a time.
const ROWS_AT_ONCE: usize = 4096;
const LARGEST_HEADER: u64 = 16 << 20;

/// A matrix as signed bytes, with a scale for each row.
#[derive(Default)]
pub struct Quantized {
    pub values: Vec<u8>,
    pub scales: Vec<f32>,
    pub width: usize,
}

impl Quantized {
    /// The row's largest value becomes `range`.
    pub fn push(&mut self, row: &[f32], range: f32) {
        let scale =
            row.iter().fold(f32::MIN_POSITIVE * range, |largest, value| largest.max(value.abs())) / range;
        self.values.extend(row.iter().map(|value| (value / scale).round() as i8 as u8));
        self.scales.push(scale);
        self.width = row.len();
    }
}

pub struct Tensors {
    file: File,
    metadata: Metadata,
    data_start: u64,
}

impl Tensors {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length).min(LARGEST_HEADER);
        let metadata: Metadata = serde_json::from_reader(std::io::BufReader::new((&file).take(length)))?;
        ensure!(8 + length + metadata.data_len() as u64 == file.metadata()?.len(), "it is cut short");
        Ok(Self { file, metadata, data_start: 8 + length })
    }

    pub fn quantized(&self, name: &str, range: f32) -> Result<Quantized> {
        let mut matrix = Quantized::default();
        matrix.values.reserve_exact(self.find(name)?.shape.iter().product());
        self.for_each_row(name, |row| matrix.push(row, range))?;
        Ok(matrix)
    }

    /// A vector is a matrix of one row. It must have the width, since kb computes with it.
    pub fn matrix(&self, name: &str, width: usize) -> Result<Array2<f32>> {
        let mut values = Vec::new();
        let shape = self.for_each_row(name, |row| values.extend(row))?;
        ensure!(shape.last() == Some(&width), "its tensor {name} has not the size that its config gives");
        Ok(Array2::from_shape_vec((values.len() / width, width), values)?)
    }

    /// Visits a tensor along its last axis, and returns its shape.
    pub fn for_each_row(&self, name: &str, mut visit: impl FnMut(&[f32])) -> Result<Vec<usize>> {
        let info = self.find(name)?;
        let (size, decode): (usize, fn(&[u8]) -> f32) = match info.dtype {
            Dtype::F32 => (4, |b| f32::from_le_bytes([b[0], b[1], b[2], b[3]])),
            Dtype::F16 => (2, |b| f16::from_le_bytes([b[0], b[1]]).to_f32()),
            Dtype::BF16 => (2, |b| bf16::from_le_bytes([b[0], b[1]]).to_f32()),
            other => bail!("its tensor {name} holds {other:?}, not floats"),
        };
        let width = info
            .shape
            .last()
            .copied()
            .filter(|&width| width > 0)
            .with_context(|| format!("its tensor {name} is empty"))?;
        let (mut at, end) = info.data_offsets;
        (&self.file).seek(SeekFrom::Start(self.data_start + at as u64))?;
        while at < end {
            let mut bytes = vec![0; (end - at).min(ROWS_AT_ONCE * width * size)];
            (&self.file).read_exact(&mut bytes)?;
            bytes.chunks_exact(size).map(decode).collect::<Vec<_>>().chunks(width).for_each(&mut visit);
            at += bytes.len();
        }
        Ok(info.shape.clone())
    }

    /// A model with a head keeps its body under its family's name.
    fn find(&self, name: &str) -> Result<&TensorInfo> {
        let found = ["", "bert.", "roberta.", "deberta."]
            .iter()
            .find_map(|body| self.metadata.info(&format!("{body}{name}")));
        found.with_context(|| format!("it has no tensor {name}"))
    }
}
