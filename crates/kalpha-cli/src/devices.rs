//! `kalpha devices`.

use kalpha::{DeviceId, DeviceInfo};
use serde_json::{Map, Value, json};

use crate::common::Common;
use crate::console::Console;
use crate::failure::Result;

pub fn run(common: &Common, console: &Console) -> Result<Value> {
    let mut list = kalpha::devices()?;
    // A named device is settled by opening it, as any other command would. If that fails, the list is wanted most.
    let default =
        match Some(common.device_ids()?[0]).filter(|&id| id != DeviceId::Auto).map(|id| common.open(id)) {
            Some(Ok(device)) => device.id(),
            Some(Err(failure)) => {
                list.problems.push(failure.message);
                list.default
            }
            None => list.default,
        };
    let described: Vec<_> = list.devices.iter().map(|device| describe(device, default)).collect();

    let width = list.devices.iter().map(|device| device.properties.name.chars().count()).max().unwrap_or(0);
    console.print(format_args!(
        "  {:12}{:width$}  {:6}{:>6}{:>11}  f64",
        "id", "name", "type", "units", "memory"
    ));
    for (device, description) in list.devices.iter().zip(&described) {
        let DeviceInfo { id, properties, .. } = device;
        let twin = device.same_as.map(|twin| format!("the same card as {twin}"));
        let notes: Vec<_> =
            twin.into_iter().chain(device.problem.as_ref().map(|_| "not available".to_owned())).collect();
        let row = format!(
            "{} {id:12}{:width$}  {:6}{:>6}{:>11}  {:5}{}",
            if *id == default { '*' } else { ' ' },
            properties.name,
            text("", &description["type"]),
            properties.compute_units,
            text("global_memory", &description["global_memory"]),
            text("", &description["double_support"]),
            notes.join(", "),
        );
        console.print(row.trim_end());
    }
    console.print("* is the default. Choose another with --device or KALPHA_DEVICE.");
    let unusable =
        list.devices.iter().filter_map(|device| Some(format!("{}: {}", device.id, device.problem.as_ref()?)));
    unusable
        .chain(list.problems.iter().cloned())
        .for_each(|problem| console.print(format_args!("\n{problem}.")));

    for description in described.iter().filter(|_| common.verbose) {
        console.print(format_args!("\n{}", text("", &description["id"])));
        for (key, value) in description.iter().filter(|(key, value)| *key != "id" && !value.is_null()) {
            console.print(format_args!("  {:24}{}", key.replace('_', " "), text(key, value)));
        }
    }
    Ok(json!({ "devices": described, "default": default.to_string(), "problems": list.problems }))
}

fn describe(device: &DeviceInfo, default: DeviceId) -> Map<String, Value> {
    let status = json!({
        "id": device.id.to_string(),
        "default": device.id == default,
        "available": device.problem.is_none(),
        "problem": device.problem,
        "same_as": device.same_as.map(|id| id.to_string()),
    });
    [status, json!(device.properties)]
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// A value as people read it.
fn text(key: &str, value: &Value) -> String {
    let is_bytes = key.ends_with("_memory") || key == "max_allocation" || key == "max_parameter_size";
    match value {
        Value::Null => "-".into(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::String(text) => text.clone(),
        Value::Number(bytes) if is_bytes => indicatif::HumanBytes(bytes.as_u64().unwrap_or(0)).to_string(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => {
            let separator = if items.iter().all(Value::is_number) { " x " } else { " " };
            items.iter().map(|item| text("", item)).collect::<Vec<_>>().join(separator)
        }
        Value::Object(pairs) => {
            pairs.iter().map(|(key, value)| format!("{key} {value}")).collect::<Vec<_>>().join(", ")
        }
    }
}
