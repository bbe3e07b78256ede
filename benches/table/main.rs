//! Prints the performance tables for this machine, and checks the accuracy of every result that it times.
//!
//!     cargo bench --bench table [-- SECTION...]
//!
//! `docs/performance.md` lists the sections, and says how the figures are defined.

mod apply;
mod command;
mod cpu;
mod forms;
mod gpu;
mod memory;
mod plot;
mod ranks;
mod therapy;
mod whole;
mod work;

use std::process::ExitCode;

use fem_core::{Cpu, Device};

/// A name, and what prints its table.
type Section = (&'static str, fn(&dyn Device));

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let sections: [Section; 16] = [
        ("cpu", |_| cpu::one_core()),
        ("threads", |_| cpu::threads()),
        ("cpu-memory", |_| memory::table(None, 16e6)),
        ("forms", |_| forms::one_core()),
        ("ranks", |_| ranks::on_cores()),
        ("gpu-ranks", |_| ranks::on_gpu()),
        ("gpu-forms", |gpu| forms::table(gpu, 15e6)),
        ("gpu-memory", |gpu| memory::table(Some(gpu), 60e6)),
        ("gpu", gpu::operators),
        ("skull", |_| gpu::skull()),
        ("head", whole::whole_head),
        ("therapy", |_| therapy::h131()),
        ("degrees", |_| gpu::degrees()),
        ("shapes", gpu::shapes),
        ("files", |_| gpu::files()),
        ("large", |_| gpu::large()),
    ];
    if let Some(unknown) = wanted.iter().find(|name| sections.iter().all(|section| section.0 != *name)) {
        eprintln!("there is no section `{unknown}`: choose from {:?}", sections.map(|section| section.0));
        return ExitCode::from(2);
    }
    let gpu = fem_gpu::Gpu::open(0);
    for (index, (name, section)) in sections.into_iter().enumerate() {
        let device: Result<&dyn Device, _> = if index < 5 { Ok(&Cpu) } else { gpu.as_ref().map(|gpu| gpu as _) };
        match device {
            _ if !(wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)) => {}
            Ok(device) => {
                println!("\n## {name}, on {}\n", device.name());
                section(device);
            }
            Err(error) => println!("\n## {name}: skipped, since {error}"),
        }
    }
    ExitCode::SUCCESS
}

/// Prints the head of a Markdown table.
fn head(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}
