//! A pod's volumes.

use super::{
    claim, environment,
    field::{Field, Seen},
    formats, meta,
};

/// Each kind of volume with the fields that it needs. Of two in one volume, the server refuses the later in this list.
const SOURCES: [(&str, &[&str]); 30] = [
    ("emptyDir", &[]),
    ("hostPath", &["path"]),
    ("gitRepo", &["repository"]),
    ("gcePersistentDisk", &["pdName"]),
    ("awsElasticBlockStore", &["volumeID"]),
    ("secret", &["secretName"]),
    ("nfs", &["server", "path"]),
    ("iscsi", &["targetPortal", "iqn"]),
    ("glusterfs", &["endpoints", "path"]),
    ("flocker", &[]),
    ("persistentVolumeClaim", &["claimName"]),
    ("rbd", &["monitors", "image"]),
    ("cinder", &["volumeID"]),
    ("cephfs", &["monitors"]),
    ("quobyte", &["registry", "volume"]),
    ("downwardAPI", &[]),
    ("fc", &[]),
    ("flexVolume", &["driver"]),
    ("configMap", &["name"]),
    ("azureFile", &["secretName", "shareName"]),
    ("vsphereVolume", &["volumePath"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("storageos", &["volumeName"]),
    ("projected", &[]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("csi", &["driver"]),
    ("ephemeral", &["volumeClaimTemplate"]),
    ("image", &[]),
];

/// Checks the volumes of a pod spec, and gives the names of those that are valid. Only they can be mounted.
pub fn volumes(spec: Field<'_>) -> Seen<'_> {
    let mut valid = Seen::new();
    for volume in spec.each("volumes") {
        let name = volume.at("name");
        let is_valid = volume.passes(|volume| {
            sources(volume);
            volume.needs("name", formats::dns_label);
            if valid.contains(name.text()) {
                name.duplicate();
            }
        });
        if is_valid {
            valid.insert(name.text());
        }
    }
    valid
}

fn sources(volume: Field) {
    let mut given = SOURCES.iter().filter(|(kind, _)| volume.has(kind));
    if let Some((kind, needed)) = given.next() {
        let field =
            volume.at(if *kind == "gcePersistentDisk" { "persistentDisk" } else { kind }).holding(&volume.value[kind]);
        for name in *needed {
            field.at(name).required();
        }
        source(kind, field);
    }
    for (kind, _) in given {
        volume.at(kind).forbidden("may not specify more than 1 volume type");
    }
}

fn source(kind: &str, source: Field) {
    match kind {
        "emptyDir" if source.at("sizeLimit").milli() < 0 => {
            source.at("sizeLimit").forbidden("SizeLimit field must be a valid resource quantity");
        }
        "hostPath" if source.value["path"] != "" => {
            source.at("path").must_be(formats::no_backsteps);
            let kinds =
                ["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];
            source.at("type").one_of(&kinds);
        }
        "nfs" if !source.at("path").text().starts_with('/') => source.at("path").invalid("must be an absolute path"),
        "gcePersistentDisk" | "awsElasticBlockStore" if source.has("partition") => {
            source.at("partition").between(1, 255)
        }
        "secret" | "configMap" => {
            mode(source.at("defaultMode"));
            source.each("items").for_each(key_to_path);
        }
        "downwardAPI" => {
            mode(source.at("defaultMode"));
            // The server leaves the list out of the path.
            source.each("items").for_each(|file| downward_file(source.holding(file.value)));
        }
        "projected" => projected(source),
        "csi" => {
            let driver = source.at("driver");
            driver.too_long(63);
            formats::subdomain(&driver.text().to_lowercase()).iter().for_each(|fault| driver.invalid(fault));
            if let Some(secret) = source.get("nodePublishSecretRef").filter(|it| it.at("name").required().is_some()) {
                source.holding(secret.value).optional("name", formats::subdomain);
            }
        }
        "ephemeral" => {
            if let Some(template) = source.get("volumeClaimTemplate") {
                meta::labels_and_annotations(template.at("metadata"));
                for (name, _) in
                    template.at("metadata").entries().filter(|it| !matches!(it.0, "labels" | "annotations"))
                {
                    template.at("metadata").at(name).forbidden("cannot be set");
                }
                claim::claim_spec(template.at("spec"));
            }
        }
        _ => {}
    }
}

fn mode(mode: Field) {
    if !(0..=0o777).contains(&mode.int()) {
        mode.invalid("must be a number between 0 and 0777 (octal), both inclusive");
    }
}

fn key_to_path(item: Field) {
    item.at("key").required();
    item.needs("path", formats::file_path);
    mode(item.at("mode"));
}

fn downward_file(file: Field) {
    file.needs("path", formats::file_path);
    match (file.get("fieldRef"), file.get("resourceFieldRef")) {
        (Some(reference), other) => {
            environment::field_reference(reference, environment::IN_FILES);
            if other.is_some() {
                file.invalid_as("resource", "fieldRef and resourceFieldRef can not be specified simultaneously");
            }
        }
        (None, Some(reference)) if reference.has("containerName") => environment::resource_reference(reference),
        (None, Some(reference)) => reference.at("containerName").missing(),
        (None, None) => file.missing_because("one of fieldRef and resourceFieldRef is required"),
    }
    mode(file.at("mode"));
}

fn projected(volume: Field) {
    mode(volume.at("defaultMode"));
    let mut paths = Seen::new();
    for source in volume.each("sources") {
        for (kind, part) in source.present(&["secret", "configMap", "downwardAPI"]) {
            if kind != "downwardAPI" {
                part.at("name").required();
            }
            for item in part.each("items") {
                if kind == "downwardAPI" {
                    downward_file(part.holding(item.value))
                } else {
                    key_to_path(item)
                }
                let path = item.at("path").text();
                if !path.is_empty() && !paths.insert(path) {
                    let name = part.value.get("name").unwrap_or(&item.value["path"]);
                    volume.invalid_as(name, "conflicting duplicate paths");
                }
            }
        }
        if let Some(token) = source.get("serviceAccountToken") {
            let lifetime = token.at("expirationSeconds");
            match lifetime.int() {
                ..600 => lifetime.invalid("may not specify a duration less than 10 minutes"),
                0x1_0000_0001.. => lifetime.invalid("may not specify a duration larger than 2^32 seconds"),
                _ => {}
            }
            volume.holding(token.value).needs("path", formats::file_path);
        }
        if source.entries().count() > 1 {
            source.forbidden("may not specify more than 1 volume type per source");
        }
    }
}
