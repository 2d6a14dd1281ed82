// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stand-in for AMD's driver. It binds the lab's PCI functions, creates /dev/kfd and /dev/dri with the uevents of
 * the real driver, and publishes the sysfs files listed in release.h. The devices can be opened and do nothing.
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/version.h>

/* The guests have Linux 6.1 and 6.12. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define create_class(name) class_create(THIS_MODULE, name)
typedef struct device named_device;
#else
#define create_class(name) class_create(name)
typedef const struct device named_device;
#endif

#define DRM_MAJOR 226
#define RENDER_MINOR 128

/* A file, or a directory if it has no text. Directories come before their content. */
struct entry {
	const char *owner; /* "kfd" or a PCI address */
	int parent;        /* index of the directory, or -1 for the owner's own */
	const char *name;
	const char *text;
	struct kobject *directory;
	struct kobj_attribute file;
};

#include "release.h" /* AMDGPU_VERSION, AMDGPU_BUILD, AMDGPU_DEVICE and entries[] */

static const struct file_operations operations = { .owner = THIS_MODULE };
static struct class *drm_class, *kfd_class;
static struct device *kfd;
static int kfd_major, cards;

/* Releases can share a module version. This tells tests which build is loaded. */
static char *lab_build = AMDGPU_BUILD;
module_param(lab_build, charp, 0444);

static ssize_t show(struct kobject *directory, struct kobj_attribute *file, char *page)
{
	return sysfs_emit(page, "%s", container_of(file, struct entry, file)->text);
}

static struct kobject *parent_of(struct entry *entry, struct device *owner)
{
	return entry->parent < 0 ? &owner->kobj : entries[entry->parent].directory;
}

static void publish(struct device *owner)
{
	struct entry *entry;

	for (entry = entries; entry < entries + ARRAY_SIZE(entries); entry++) {
		if (strcmp(entry->owner, dev_name(owner)))
			continue;
		if (entry->text) {
			entry->file = (struct kobj_attribute){ { entry->name, 0444 }, show };
			WARN_ON(sysfs_create_file(parent_of(entry, owner), &entry->file.attr));
		} else {
			entry->directory = kobject_create_and_add(entry->name, parent_of(entry, owner));
		}
	}
}

static void withdraw(struct device *owner)
{
	int index = ARRAY_SIZE(entries);

	while (index--) {
		struct entry *entry = &entries[index];

		if (strcmp(entry->owner, dev_name(owner)))
			continue;
		if (entry->text)
			sysfs_remove_file(parent_of(entry, owner), &entry->file.attr);
		else
			kobject_put(entry->directory);
	}
}

static int probe(struct pci_dev *gpu, const struct pci_device_id *id)
{
	long card = cards++;

	pci_set_drvdata(gpu, (void *)card);
	publish(&gpu->dev);
	device_create(drm_class, &gpu->dev, MKDEV(DRM_MAJOR, card), NULL, "card%ld", card);
	device_create(drm_class, &gpu->dev, MKDEV(DRM_MAJOR, RENDER_MINOR + card), NULL, "renderD%ld",
		      RENDER_MINOR + card);
	dev_info(&gpu->dev, "amdgpu: stand-in driver " AMDGPU_BUILD " bound\n");
	return 0;
}

static void remove(struct pci_dev *gpu)
{
	long card = (long)pci_get_drvdata(gpu);

	device_destroy(drm_class, MKDEV(DRM_MAJOR, RENDER_MINOR + card));
	device_destroy(drm_class, MKDEV(DRM_MAJOR, card));
	withdraw(&gpu->dev);
}

static const struct pci_device_id ids[] = { { PCI_DEVICE(PCI_VENDOR_ID_ATI, AMDGPU_DEVICE) }, {} };
static struct pci_driver driver = { .name = "amdgpu", .id_table = ids, .probe = probe, .remove = remove };

static char *drm_node(named_device *device, umode_t *mode)
{
	return kasprintf(GFP_KERNEL, "dri/%s", dev_name(device));
}

/* The guests have no drm.ko, so nothing competes for these names and numbers. */
static int __init amdgpu_init(void)
{
	register_chrdev(DRM_MAJOR, "drm", &operations);
	drm_class = create_class("drm");
	drm_class->devnode = drm_node;

	kfd_major = register_chrdev(0, "kfd", &operations);
	kfd_class = create_class("kfd");
	kfd = device_create(kfd_class, NULL, MKDEV(kfd_major, 0), NULL, "kfd");
	publish(kfd);
	return pci_register_driver(&driver);
}

static void __exit amdgpu_exit(void)
{
	pci_unregister_driver(&driver);
	withdraw(kfd);
	device_destroy(kfd_class, MKDEV(kfd_major, 0));
	class_destroy(kfd_class);
	unregister_chrdev(kfd_major, "kfd");
	class_destroy(drm_class);
	unregister_chrdev(DRM_MAJOR, "drm");
}

module_init(amdgpu_init);
module_exit(amdgpu_exit);
MODULE_DEVICE_TABLE(pci, ids);
MODULE_VERSION(AMDGPU_VERSION);
MODULE_DESCRIPTION("Stand-in for the AMD GPU driver");
MODULE_LICENSE("GPL");

#ifdef LAB_BUILD_FAULT
/* What a vendor's module meets on a kernel that is too new for it. */
int amdgpu_compat(void);
int amdgpu_compat(void) { return drm_api_removed_in_this_kernel(); }
#endif
