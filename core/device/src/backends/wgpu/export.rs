//! Exports Vulkan memory and a timeline semaphore as file descriptors, for CUDA to import.

#![allow(unsafe_code)]

use std::os::fd::{FromRawFd, OwnedFd};

use ash::khr::{external_memory_fd, external_semaphore_fd};
use ash::vk;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan as hal;

use super::WgpuBackend;
use crate::adapter::NVIDIA;

const MEMORY_HANDLE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const SEMAPHORE_HANDLE: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

/// Opens an NVIDIA adapter with the one extension that wgpu would leave out. `None` for any other adapter.
pub(super) fn open(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor,
) -> Option<Result<(wgpu::Device, wgpu::Queue), String>> {
    // SAFETY: the adapter isn't destroyed, the descriptor asks for no more than it has, and the callback only adds an
    // extension that it supports.
    unsafe {
        let raw = adapter.as_hal::<Vulkan>().filter(|raw| {
            let supports = raw.physical_device_capabilities().supports_extension(external_semaphore_fd::NAME);
            supports && adapter.get_info().vendor == NVIDIA
        })?;
        let wgpu::DeviceDescriptor { required_features, required_limits, memory_hints, .. } = descriptor;
        let extend: Box<hal::CreateDeviceCallback> = Box::new(|it| it.extensions.push(external_semaphore_fd::NAME));
        let opened = raw.open_with_callback(*required_features, required_limits, memory_hints, Some(extend));
        let opened = opened.map_err(|error| error.to_string());
        Some(opened.and_then(|it| adapter.create_device_from_hal(it, descriptor).map_err(|error| error.to_string())))
    }
}

/// A Vulkan device that can export memory and semaphores.
pub(crate) struct Exporter {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// These three live as long as `device`.
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    raw: ash::Device,
    queue_family: u32,
}

/// A buffer with a timeline semaphore.
pub(crate) struct Exported {
    exporter: Exporter,
    pub buffer: wgpu::Buffer,
    raw: vk::Buffer,
    semaphore: vk::Semaphore,
}

/// What CUDA imports.
pub(crate) struct Descriptors {
    pub memory: OwnedFd,
    /// The size of the allocation, which may be more than the buffer's.
    pub bytes: u64,
    pub semaphore: OwnedFd,
}

impl Exporter {
    /// `None` if the device isn't on Vulkan.
    pub fn new(backend: &WgpuBackend) -> Option<Result<Self, String>> {
        // SAFETY: nothing of the device's is destroyed through these handles.
        let raw = unsafe { backend.device.as_hal::<Vulkan>() }?;
        Some(Self::from_hal(backend, &raw))
    }

    fn from_hal(WgpuBackend { device, queue, adapter, .. }: &WgpuBackend, raw: &hal::Device) -> Result<Self, String> {
        let name = &adapter.name;
        if adapter.vendor != NVIDIA {
            return Err(format!("{name} is not an NVIDIA GPU"));
        }
        let needed = [external_memory_fd::NAME, external_semaphore_fd::NAME];
        if let Some(missing) = needed.iter().find(|name| !raw.enabled_device_extensions().contains(name)) {
            let missing = missing.to_string_lossy();
            return Err(format!("{name} was opened without {missing}, which `LimitsChoice::request_device` asks for"));
        }
        Ok(Self {
            device: device.clone(),
            queue: queue.clone(),
            instance: raw.shared_instance().raw_instance().clone(),
            physical: raw.raw_physical_device(),
            raw: raw.raw_device().clone(),
            queue_family: raw.queue_family_index(),
        })
    }

    pub fn max_buffer_bytes(&self) -> u64 {
        self.device.limits().max_buffer_size
    }

    pub fn uuid(&self) -> [u8; 16] {
        let mut identity = vk::PhysicalDeviceIDProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
        // SAFETY: a device with external memory has Vulkan 1.1, and so this query.
        unsafe { self.instance.get_physical_device_properties2(self.physical, &mut properties) };
        identity.device_uuid
    }

    /// The buffer's contents are undefined, and it is CUDA's until it is [acquired](Exported::acquire).
    pub fn export(self, label: &str, bytes: u64) -> Result<(Exported, Descriptors), vk::Result> {
        use vk::BufferUsageFlags as Flags;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(MEMORY_HANDLE);
        let flags = Flags::STORAGE_BUFFER | Flags::TRANSFER_SRC | Flags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(bytes).usage(flags).push_next(&mut external);
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        let descriptor = wgpu::BufferDescriptor { label: Some(label), size: bytes, usage, mapped_at_creation: false };
        // SAFETY: each handle is this device's. wgpu takes over the buffer with its memory, as the descriptor describes
        // them, and `Exported` the semaphore. Each file descriptor is a new one.
        unsafe {
            let raw = self.raw.create_buffer(&info, None)?;
            let (memory, size) = self.allocate(raw).inspect_err(|_| self.raw.destroy_buffer(raw, None))?;
            let managed = hal::Buffer::from_raw_managed(raw, memory, 0, size);
            let buffer = self.device.create_buffer_from_hal::<Vulkan>(managed, &descriptor);
            self.raw.bind_buffer_memory(raw, memory, 0)?;

            let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let mut exportable = vk::ExportSemaphoreCreateInfo::default().handle_types(SEMAPHORE_HANDLE);
            let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline).push_next(&mut exportable);
            let semaphore = self.raw.create_semaphore(&info, None)?;
            let exported = Exported { exporter: self, buffer, raw, semaphore };

            let Exporter { instance, raw: device, .. } = &exported.exporter;
            let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(MEMORY_HANDLE);
            let memory = OwnedFd::from_raw_fd(external_memory_fd::Device::new(instance, device).get_memory_fd(&info)?);
            let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore).handle_type(SEMAPHORE_HANDLE);
            let semaphore = external_semaphore_fd::Device::new(instance, device).get_semaphore_fd(&info)?;
            Ok((exported, Descriptors { memory, bytes: size, semaphore: OwnedFd::from_raw_fd(semaphore) }))
        }
    }

    /// Exportable memory on the device, and its size.
    fn allocate(&self, buffer: vk::Buffer) -> Result<(vk::DeviceMemory, u64), vk::Result> {
        // SAFETY: the buffer is this device's, and the memory type is one that it takes.
        unsafe {
            let requirements = self.raw.get_buffer_memory_requirements(buffer);
            let properties = self.instance.get_physical_device_memory_properties(self.physical);
            let is_suitable = |&(index, ty): &(u32, &vk::MemoryType)| {
                requirements.memory_type_bits >> index & 1 == 1
                    && ty.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
            };
            let (index, _) =
                (0..).zip(properties.memory_types_as_slice()).find(is_suitable).ok_or(vk::Result::ERROR_UNKNOWN)?;
            let mut exportable = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY_HANDLE);
            let info = vk::MemoryAllocateInfo::default().allocation_size(requirements.size).memory_type_index(index);
            Ok((self.raw.allocate_memory(&info.push_next(&mut exportable), None)?, requirements.size))
        }
    }
}

impl Exported {
    /// Releases the buffer to an external queue, and sets the semaphore to `value`, after all that has been submitted.
    pub fn release(&self, value: u64) {
        self.transfer(self.exporter.queue_family, vk::QUEUE_FAMILY_EXTERNAL);
        // Another thread's submission may be the one that takes the signal, so the barrier is submitted first.
        self.on_queue(|queue| queue.add_signal_semaphore(self.semaphore, Some(value)));
        self.exporter.queue.submit([]);
    }

    /// Makes all later submissions wait until the semaphore reaches `value`, and acquires the buffer.
    pub fn acquire(&self, value: u64) {
        self.on_queue(|queue| {
            queue.add_wait_semaphore(self.semaphore, Some(value), vk::PipelineStageFlags::ALL_COMMANDS)
        });
        self.transfer(vk::QUEUE_FAMILY_EXTERNAL, self.exporter.queue_family);
    }

    fn transfer(&self, from: u32, to: u32) {
        let (all, access) =
            (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let barrier = vk::BufferMemoryBarrier::default().buffer(self.raw).size(vk::WHOLE_SIZE);
        let barrier = barrier.src_queue_family_index(from).dst_queue_family_index(to);
        let barriers = [barrier.src_access_mask(access).dst_access_mask(access)];
        let Exporter { device, queue, raw, .. } = &self.exporter;
        let mut encoder = device.create_command_encoder(&Default::default());
        // SAFETY: the command buffer is recording, and `drop` keeps the buffer until it has run.
        unsafe {
            encoder.as_hal_mut::<Vulkan, _, _>(|encoder| {
                if let Some(encoder) = encoder {
                    raw.cmd_pipeline_barrier(encoder.raw_handle(), all, all, Default::default(), &[], &barriers, &[]);
                }
            });
        }
        queue.submit([encoder.finish()]);
    }

    fn on_queue(&self, work: impl FnOnce(&hal::Queue)) {
        // SAFETY: the queue isn't destroyed.
        if let Some(queue) = unsafe { self.exporter.queue.as_hal::<Vulkan>() } {
            work(&queue);
        }
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        // A submission that failed may have left the semaphore to the next.
        self.on_queue(|queue| {
            _ = (queue.remove_wait_semaphore(self.semaphore), queue.remove_signal_semaphore(self.semaphore))
        });
        let (device, buffer, semaphore) = (self.exporter.device.clone(), self.buffer.clone(), self.semaphore);
        let raw = self.exporter.raw.clone();
        // wgpu doesn't know which submissions use these two.
        self.exporter.queue.on_submitted_work_done(move || {
            // SAFETY: those submissions have finished, and the device is still there.
            unsafe { raw.destroy_semaphore(semaphore, None) };
            drop((buffer, device));
        });
    }
}
