"""The recipe of the shipped NIQE model.

    python examples/fit_shipped_niqe.py ROUTINE niqe-ct.safetensors

ROUTINE holds routine-dose scans of 18 patients from the public collections credited below, most of them in
The Cancer Imaging Archive. For a model of your own scans, `ldctkit fit-niqe` does the same.
"""

import sys
from pathlib import Path

from ldctkit.evaluation.niqe_models import fit_niqe_model

CREDITS = (
    "LIDC-IDRI, CC BY 3.0, doi:10.7937/k9/tcia.2015.lo9ql9sx",
    "NSCLC Radiogenomics, CC BY 3.0, doi:10.7937/k9/tcia.2017.7hs46erv",
    "Lung-Fused-CT-Pathology, CC BY 3.0, doi:10.7937/k9/tcia.2018.smt36lpn",
    "RIDER Pilot, CC BY 4.0, doi:10.7937/m87f-mz83",
    "CMB-CRC, CC BY 4.0, doi:10.7937/djg7-gz87",
    "CPTAC-PDA, CC BY 4.0, doi:10.7937/k9/tcia.2018.sc20fo18",
    "Lung-PET-CT-Dx, CC BY 4.0, doi:10.7937/tcia.2020.nnc2-0461",
    "Colorectal-Liver-Metastases, CC BY 4.0, doi:10.7937/qxk2-qg03",
    "HCC-TACE-Seg, CC BY 4.0, doi:10.7937/tcia.5fna-0924",
    "C4KC-KiTS, CC BY 3.0, doi:10.7937/tcia.2019.ix49e8nx",
    "CT Colonography, CC BY 3.0, doi:10.7937/k9/tcia.2015.nwtesay1",
    "ACRIN-FLT-Breast, CC BY 3.0, doi:10.7937/k9/tcia.2017.ol20zmxg",
    "dcm_qa_ct, BSD-2-Clause, github.com/neurolabusc/dcm_qa_ct",
)

if __name__ == "__main__":
    routine, out = map(Path, sys.argv[1:])
    print(f"fitted on {fit_niqe_model(routine, out, credits=CREDITS).patches} patches")
