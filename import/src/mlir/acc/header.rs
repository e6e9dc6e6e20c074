//! The clauses of one operation. MLIR gives each operand its device type, where we group them.

use std::collections::BTreeMap;

use omplower_ir::{Clause, Clauses, Code, DeviceType, Region, Value};

use crate::edit::rename;
use crate::error::Result;
use crate::mlir::body::{Body, PendingCopy};
use crate::syntax::{Attr, Name, Operation};

/// `None` stands for every device.
pub type Device = Option<DeviceType>;

#[derive(Default)]
pub struct Header {
    groups: BTreeMap<Device, Vec<Clause>>,
    copies: Vec<PendingCopy>,
}

impl Header {
    pub fn push(&mut self, device: Device, clause: Clause) {
        self.groups.entry(device).or_default().push(clause);
    }

    /// Adds `clause` for each device that the attribute `key` of `op` lists.
    pub fn flag(&mut self, op: &Operation<'_>, key: &str, clause: &Clause) -> Result<()> {
        devices(op, key)?.into_iter().for_each(|device| self.push(device, clause.clone()));
        Ok(())
    }

    /// Adds the copies that `names` stand for.
    pub fn list_copies(&mut self, b: &mut Body<'_, '_>, names: &[Name]) -> Result<()> {
        for &name in names {
            let copy = b.pending.copies.remove(&name);
            self.copies
                .push(copy.ok_or_else(|| b.scope.misused(Code::Syntax, name, "is no copy"))?);
        }
        Ok(())
    }

    /// Converts the region of `op`, in which the names of the copies mean them.
    pub fn convert_body<'a>(
        &self,
        b: &mut Body<'_, 'a>,
        op: &'a Operation<'a>,
        arguments: &[Value],
    ) -> Result<Region> {
        let [source] = op.exact_regions()?;
        let body = b.convert_region(op, source, arguments)?;
        let made = |copy: &PendingCopy| Some((copy.stand_in, copy.clause.binding()?.copy.0));
        rename(b.module, body, &self.copies.iter().filter_map(made).collect());
        Ok(body)
    }

    pub fn into_clauses(self) -> Clauses {
        let mut clauses: Clauses = self.copies.into_iter().map(|copy| copy.clause).collect();
        for (device, group) in self.groups {
            clauses.extend(device.map(|device| Clause::DeviceType(vec![device])));
            clauses.extend(group);
        }
        clauses
    }
}

/// The device types that the attribute `key` of `op` lists.
pub fn devices(op: &Operation<'_>, key: &str) -> Result<Vec<Device>> {
    op.get(key).into_iter().flat_map(Attr::items).map(device).collect()
}

pub fn device(attr: Attr<'_>) -> Result<Device> {
    attr.keyword(|word| match word {
        "none" => Some(None),
        "star" => Some(Some(DeviceType::Other)),
        _ => DeviceType::from_name(word).map(Some),
    })
}
